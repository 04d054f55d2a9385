"""AppTest's entry point. Beside app.py, pages/ would be taken for a legacy page directory."""

from app import render_app

render_app()
