"""Programs that a build's Python runs in the sandbox. Each reads `request.json`, and prints lines of JSON."""
