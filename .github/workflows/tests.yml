name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.14", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: .ci/run && .venv/bin/python -m pytest -q -n 2 --dist worksteal -m slow
      # The runner sets CI, so a missing browser fails the tests. nginx is tested on Linux only.
      - if: runner.os != 'Linux'
        shell: bash
        run: |
          python -m pip install -r requirements.txt --group dev
          python -m playwright install --no-shell chromium
          CHROMIUM=$(python -c '
          from playwright.sync_api import sync_playwright
          with sync_playwright() as playwright:
              print(playwright.chromium.executable_path, end="")
          ')
          export CHROMIUM
          python -m pytest -q -n 2 --dist worksteal -k "not nginx"
