"""One session's state: who the visitor is, each page's typed state, and its binding to the URL."""
