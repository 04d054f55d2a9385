"""Run one training phase to its end, evaluate the network, and build the model."""

from collections.abc import Callable, Iterable

import numpy as np

from ..common.arrays import Array
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.mnist import load_mnist
from ..images.resize import resize_images
from ..models.evaluation import Predictor, compute_metrics
from ..models.metadata import MAX_NAME_LENGTH, Head, Metrics, ModelMetadata, TrainingPhase
from ..models.model import Model
from ..nn.activations import ReLU
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.fast.tuning import configure_numpy
from ..recipes.recipe import Recipe
from .evaluator import Evaluator
from .task import Task
from .trainer import Trainer


def train(
    recipe: Recipe,
    data: Dataset | None = None,
    cores: int = 1,
    name: str = "",
    *,
    base: Model | None = None,
    head: Head | None = None,
    wrap_steps: Callable[[Trainer], Iterable[object]] = iter,
) -> Model:
    """Train a model to completion, on MNIST unless `data` is given.

    `base` is a model to fine-tune. `wrap_steps` wraps the iteration, as a progress bar does.
    """
    trainer = Trainer(Task.from_recipe(recipe, data or load_mnist(), base, head=head), cores)
    for _ in wrap_steps(trainer):
        pass
    return finish_training(trainer, name)


def finish_training(trainer: Trainer, name: str, cores: int = 1) -> Model:
    """Stop training, even if epochs remain, evaluate the network, and return the model."""
    task, evaluator = trainer.task, trainer.evaluator
    if cores > 1:
        evaluator = Evaluator(trainer.trainable, trainer.extractor, trainer.loss, cores)
    outcome = trainer.stop()
    validation = trainer.finalise(evaluator)
    before = _evaluate_base_model(task, task.original_test)
    after = task.original_test and evaluator.evaluate_examples(task.original_test)
    phase = TrainingPhase(
        recipe=task.recipe,
        data=task.data.name,
        fingerprint=task.fingerprint,
        outcome=outcome,
        curve=tuple(trainer.history),
        rate_changes=tuple(trainer.rate_changes),
        best_epoch=trainer.best_epoch,
        train_images=len(task.data.get_splits(*task.recipe.sizes)[0]),
        train_seconds=trainer.seconds,
        images_per_second=trainer.images_done / (trainer.step_seconds or 1),
        validation=validation,
        test=evaluator.evaluate_examples(task.test, task.data.classes),
        dead_share=_compute_dead_relu_fraction(evaluator, task.train[:256]),
        test_before=_evaluate_base_model(task, task.test),
        original_test=(before, after) if before and after else None,
        notes=task.notes,
        base_name=task.base.card.name if task.base else "",
        head=task.head,
        sampling=task.sampling,
        prepared_inputs=task.data.pool.is_prepared
        or task.data.centre_crop
        or task.data.shape != task.input_shape,
        centre_crop=task.data.centre_crop and task.data.preparation != "digit",
    )
    metadata = {
        "name": name[:MAX_NAME_LENGTH] or "model",
        "input_shape": task.input_shape,
        "classes": task.data.classes,
        "preparation": task.data.preparation,
        "stages": (*(task.base.card.stages if task.base else ()), phase),
    }
    return Model(
        ModelMetadata.model_validate(metadata),
        trainer.network,
        task.trained_hashes.add_examples(task.train),
    )


def _evaluate_base_model(task: Task, examples: Examples | None) -> Metrics | None:
    """Evaluate the base model on `examples`. It can never predict a newly added class."""
    if not task.base or task.head == "new" or not examples:
        return None
    predictor = Predictor(task.base.network)
    batch_size, shape = predictor.batch_size, task.input_shape
    batches = (examples.images[x : x + batch_size] for x in range(0, len(examples), batch_size))
    outputs = np.hstack([predictor.compute_outputs(resize_images(x, shape)) for x in batches])
    new_class_count = len(task.data.classes) - len(outputs)
    outputs = np.pad(outputs, ((0, new_class_count), (0, 0)), constant_values=outputs.min() - 1)
    return compute_metrics(outputs, examples.labels, task.base.loss)


def _compute_dead_relu_fraction(evaluator: Evaluator, examples: Examples) -> float:
    """Return the maximum fraction of units that no example activates, over trainable ReLU layers.

    Layers inside residual blocks are excluded: the skip connection bypasses their dead units.
    """
    is_active: dict[int, Array] = {}
    executor = FusedExecutor(evaluator.network)
    for x in evaluator.iter_feature_batches(examples):
        with configure_numpy():
            for index, (layer, y) in enumerate(executor.iter_layer_outputs(x)):
                if type(layer) is ReLU:
                    by_unit = y.reshape(-1, *y.shape[-2:])
                    is_active[index] = is_active.get(index, False) | (by_unit.max(axis=(0, 2)) > 0)
    return max((1 - float(units.mean()) for units in is_active.values()), default=0)
