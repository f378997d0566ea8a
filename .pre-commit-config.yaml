repos:
  - repo: local
    hooks:
      - {id: lint, name: "ruff, mypy and import-linter, as in CI", entry: make lint, language: system, pass_filenames: false}
