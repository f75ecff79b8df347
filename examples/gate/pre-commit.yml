# Add this to .pre-commit-config.yaml, with the wheel's absolute path or its URL.
repos:
  - repo: local
    hooks:
      - id: tensorguard
        name: TensorGuard
        language: python
        additional_dependencies: [WHEEL]
        entry: tensorguard check --no-precedents
        files: \.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|hip|mm|inl|inc|ipp|tpp|py)$
        require_serial: true
        verbose: true
