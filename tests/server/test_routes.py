from starlette.routing import Match

from pages.server import routes


def test_routes_use_the_path_prefix_that_is_configured_after_their_creation(monkeypatch):
    api, assets = routes.create_routes()
    monkeypatch.setattr(routes.st, "get_option", {"server.baseUrlPath": "/lab/"}.get)
    for route, path in (api, "/api/events"), (assets, "/assets/1/shell/style.css"):
        assert route.matches({"type": "http", "path": f"/lab{path}"})[0] == Match.FULL
        assert route.matches({"type": "http", "path": path})[0] == Match.NONE
