from core.workshop import presenters


def test_generated_key_persists_and_configured_key_overrides_it(set_limits):
    set_limits(presenter_key="")
    key = presenters.get_or_create_key()
    assert len(key) > 20
    assert presenters.get_or_create_key() == key
    set_limits(presenter_key="sesame")
    assert presenters.get_or_create_key() == "sesame"


def test_only_current_key_authorizes_presenter(set_limits):
    set_limits(presenter_key="")
    presenters.authorise_presenter("anyone", "")
    assert not presenters.is_authorised("anyone")
    set_limits(presenter_key="sesame")
    presenters.authorise_presenter("learner", "wrong")
    presenters.authorise_presenter("teacher", "sesame")
    assert presenters.is_authorised("teacher")
    assert not presenters.is_authorised("learner")
    set_limits(presenter_key="new")
    assert not presenters.is_authorised("teacher")
