- id: tensorguard
  name: TensorGuard
  description: Finds missing, weak and wrong input checks. Builds itself with cargo on first use, so it cannot run on pre-commit.ci.
  entry: hooks/pre-commit.sh
  language: script
  files: &sources \.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|hip|mm|c\+\+|h\+\+|cppm|ixx|inl|inc|ipp|tpp|tcc|txx|py)$
  require_serial: true
  verbose: true
- id: tensorguard-system
  name: TensorGuard
  description: The same, with the tensorguard that is on PATH.
  entry: tensorguard check --no-precedents
  language: system
  files: *sources
  require_serial: true
  verbose: true
