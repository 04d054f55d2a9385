"""Export a model as a PyTorch script. Digit Lab itself never imports PyTorch."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from jinja2 import StrictUndefined, Template

from ...data import mnist
from ...nn import (
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    GlobalAveragePool,
    LeakyReLU,
    MaxPool,
    ReLU,
    ReLU6,
    Residual,
    Sigmoid,
    Tanh,
)
from ...nn.normalise import Normalise
from ...nn.optimisers import (
    ADAM_EPSILON,
    ADAM_SQUARES_DECAY,
    RMSPROP_EPSILON,
    RMSPROP_SQUARES_DECAY,
)
from ...nn.pooling import Pool
from ...nn.schedules import WARM_UP_FRACTION
from ...nn.shuffle import Shuffle
from ...nn.stack import LayerPlan, iter_layers, require_built_in_layers
from ...recipes.recipe import Recipe
from ..model import Model

HELPERS = {
    "PaddedConv2d": '''
class PaddedConv2d(nn.Conv2d):
    """A convolution with uneven padding: (left, right, top, bottom)."""

    def __init__(self, border, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.border = border

    def forward(self, x):
        return super().forward(nn.functional.pad(x, self.border))
''',
    "DilatedAvgPool2d": '''
class DilatedAvgPool2d(nn.Unfold):
    """Average pooling with gaps between the cells of its window."""

    def forward(self, x):
        height = (x.shape[2] - self.dilation * (self.kernel_size[0] - 1) - 1) // self.stride + 1
        windows = super().forward(x).unflatten(1, (x.shape[1], -1))
        return windows.mean(dim=2).unflatten(2, (height, -1))
''',
    "Normalise": '''
class Normalise(nn.Module):
    """Computes (x - mean) / std for each channel."""

    def __init__(self, mean, std):
        super().__init__()
        self.mean, self.std = mean, std

    def forward(self, x):
        shape = (-1, *[1] * (x.ndim - 2))
        return (x - x.new_tensor(self.mean).view(shape)) / x.new_tensor(self.std).view(shape)
''',
    "Residual": '''
class Residual(nn.Module):
    """A residual block. An empty shortcut is the identity."""

    def __init__(self, layers, shortcut):
        super().__init__()
        self.layers, self.shortcut = layers, shortcut

    def forward(self, x):
        return self.layers(x) + self.shortcut(x)
''',
    "Shuffle": '''
class Shuffle(nn.Module):
    """Applies the same fixed pixel permutation to every image."""

    def forward(self, x):
        order = np.random.RandomState(0).permutation(x.shape[2] * x.shape[3])
        return x.flatten(2)[:, :, order].reshape(x.shape)
''',
}

INITIALISERS = {
    "he": "kaiming_normal",
    "xavier": "xavier_normal",
    "normal": "normal",
    "zeros": "zeros",
}
SCHEDULES = {
    "constant": "1.0",
    "one_cycle": f"min(done / {WARM_UP_FRACTION}, (1 - done) / (1 - {WARM_UP_FRACTION}))",
    "step": "1.0 if done < 0.5 else 0.1 if done < 0.75 else 0.01",
    "cosine": "(1 + math.cos(math.pi * done)) / 2",
}
TEMPLATE = Path(__file__).with_suffix(".py.jinja")


def generate_pytorch_script(model: Model) -> str:
    """Generate a script that classifies images, or trains the recipe of the head's first phase."""
    require_built_in_layers(model.network.layers, "exported")
    card, first_phase = model.card, model.card.head_phases[0]
    recipe, (height, width, channels) = first_phase.recipe, card.input_shape
    template = Template(
        TEMPLATE.read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    return template.render(
        classes=ascii(list(card.classes)),
        preparation=card.preparation,
        centre_crop=card.last_phase.centre_crop,
        crop_fraction=card.last_phase.crop_fraction,
        height=height,
        width=width,
        channels=channels,
        definition=generate_pytorch_definition(model.network.plans),
        recipe=recipe,
        # MNIST's files hold the validation images too, after those that are trained on.
        train_size=first_phase.train_images
        if first_phase.data == mnist.NAME
        else recipe.train_size,
        initialiser=INITIALISERS[recipe.random_initialisation],
        optimiser=_format_optimiser(recipe),
        schedule=SCHEDULES[recipe.schedule],
        augments=recipe.augmentation.is_enabled,
        validation_count=first_phase.validation.count if first_phase.validation else 1,
        normalises=any(isinstance(layer, BatchNorm) for layer in iter_layers(model.network.layers)),
        last_loss=card.last_phase.recipe.loss,
    )


def generate_pytorch_definition(plans: Sequence[LayerPlan]) -> str:
    """Generate source that defines `network`, with each layer at its index in the recipe."""
    modules = _format_sequential(plans)
    helpers = "".join(f"{source}\n\n" for name, source in HELPERS.items() if name in modules)
    return f"{helpers}network = {modules}"


def _format_sequential(plans: Sequence[LayerPlan]) -> str:
    """Return the PyTorch expression that constructs a list of layers."""
    return _format_call("nn.Sequential", [_format_module(plan) for plan in plans])


def _format_call(name: str, arguments: Sequence[str]) -> str:
    """Return a call of `name`, with each of `arguments` on its own lines."""
    lines = "".join(f"{indent(argument, '    ')},\n" for argument in arguments)
    return f"{name}(\n{lines})" if arguments else f"{name}()"


def _format_optimiser(recipe: Recipe) -> str:
    """Return the PyTorch expression that constructs the optimiser of `recipe`."""
    momentum = f", momentum={recipe.momentum}"
    name, settings = {
        "sgd": ("SGD", ""),
        "momentum": ("SGD", momentum),
        "nesterov": ("SGD", f"{momentum}, nesterov={recipe.momentum > 0}"),
        "rmsprop": ("RMSprop", f", alpha={RMSPROP_SQUARES_DECAY}, eps={RMSPROP_EPSILON}"),
        "adam": (
            "AdamW",
            f", betas={float(recipe.momentum), ADAM_SQUARES_DECAY}, eps={ADAM_EPSILON}",
        ),
    }[recipe.optimiser]
    return f"torch.optim.{name}(network.parameters(){settings}, weight_decay={recipe.weight_decay})"


def _format_module(plan: LayerPlan) -> str:
    """Return the PyTorch expression that constructs one layer."""
    inputs = plan.input_shape[-1]
    match plan.layer:
        case Dense(units=units):
            return f"nn.Linear({inputs}, {units})"
        case Conv() | Pool() as layer:
            return _format_window_module(layer, plan)
        case BatchNorm():
            return f"nn.BatchNorm{1 if len(plan.input_shape) == 1 else 2}d({inputs})"
        case Dropout(rate=rate):
            return f"nn.Dropout({rate})"
        case LeakyReLU(slope=slope):
            return f"nn.LeakyReLU({slope})"
        case Shuffle():
            return "Shuffle()"
        case Normalise(mean=mean, std=std):
            return f"Normalise({mean}, {std})"
        case Residual():
            return _format_call("Residual", [_format_sequential(x) for x in plan.branches])
        case GlobalAveragePool():
            return "nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())"
        case Flatten() | ReLU() | ReLU6() | Sigmoid() | Tanh():
            return f"nn.{type(plan.layer).__name__}()"
    raise NotImplementedError(plan.layer)


def _format_window_module(layer: Conv | Pool, plan: LayerPlan) -> str:
    """Return the PyTorch expression that constructs a convolution or pooling `layer`."""
    rows, columns = layer.get_axes(plan.input_shape)
    border = columns.before, columns.after, rows.before, rows.after
    is_symmetric = (rows.before, columns.before) == (rows.after, columns.after)
    padding = f", padding={rows.before, columns.before}" if any(border) else ""
    window = f"{layer.size}, stride={layer.stride}"
    if layer.dilation > 1:
        window += f", dilation={layer.dilation}"

    if isinstance(layer, Conv):
        window = f"{plan.input_shape[2]}, {layer.filters}, {window}"
        if layer.groups > 1:
            window += f", groups={layer.groups}"
        return (
            f"nn.Conv2d({window}{padding})" if is_symmetric else f"PaddedConv2d({border}, {window})"
        )
    pool = "nn.MaxPool2d" if isinstance(layer, MaxPool) else "nn.AvgPool2d"
    if layer.dilation == 1 and is_symmetric:
        return f"{pool}({window}{padding})"
    if layer.dilation > 1 and not isinstance(layer, MaxPool):
        pool, window = "DilatedAvgPool2d", window.replace(str(layer.size), str(layer.kernel), 1)
    fill = "-torch.inf" if isinstance(layer, MaxPool) else "0"
    return f"nn.Sequential(nn.ConstantPad2d({border}, {fill}), {pool}({window}))"
