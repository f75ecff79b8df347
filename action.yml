name: TensorGuard
description: Reviews a change for missing, weak and wrong input checks. It needs no secret, so it works on forks.
inputs:
  fail-on:
    description: The least confidence that fails the job, or `never`. By default, what tensorguard.toml says, or `high`.
    default: ""
  sarif:
    description: >-
      Upload to code scanning what a pull request brings in, and on a push all of the branch's findings. The job needs
      the permissions `security-events: write` and, in a private repository, `actions: read`.
    default: "false"
  precedents:
    description: Cite the repository's own fixes. This needs the full history, and a first build of about 20 minutes.
    default: "false"
  wheel:
    description: The path or URL of a wheel to install, in place of building the program.
    default: ""
  arguments:
    description: More arguments of `tensorguard scan`, one on each line.
    default: ""
outputs:
  status:
    description: The exit status. 0 passes, 1 blocks, 2 could not run, 3 is incomplete.
    value: ${{ steps.scan.outputs.status }}
  reports:
    description: The folder that holds report.sarif, report.html and fixes.patch.
    value: ${{ steps.scan.outputs.reports }}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/key.sh"'
    - if: inputs.wheel != ''
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: '"$GITHUB_ACTION_PATH/action/wheel.sh"'
    - id: binary
      if: inputs.wheel == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tensorguard/bin
        key: tensorguard-${{ runner.os }}-${{ runner.arch }}-${{ inputs.precedents }}-${{ steps.source.outputs.key }}
    - if: inputs.wheel == '' && steps.binary.outputs.cache-hit != 'true'
      shell: bash
      env:
        PRECEDENTS: ${{ inputs.precedents }}
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
    # Saved at once, since a cache that is saved at the end is lost when a finding fails the job.
    - if: inputs.wheel == '' && steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tensorguard/bin
        key: ${{ steps.binary.outputs.cache-primary-key }}
    - if: inputs.precedents == 'true'
      id: index
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tensorguard/cache
        key: tensorguard-index-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.week }}
        restore-keys: tensorguard-index-${{ runner.os }}-${{ runner.arch }}-
    # Only what was merged is indexed.
    - if: inputs.precedents == 'true' && github.event_name == 'push' && steps.index.outputs.cache-hit != 'true'
      id: indexed
      shell: bash
      env:
        TENSORGUARD_CACHE: ${{ runner.temp }}/tensorguard/cache
      run: '"$RUNNER_TEMP/tensorguard/bin/tensorguard" index build --checker-only'
    - if: steps.indexed.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tensorguard/cache
        key: ${{ steps.index.outputs.cache-primary-key }}
    - id: scan
      shell: bash
      env:
        FAIL_ON: ${{ inputs.fail-on }}
        PRECEDENTS: ${{ inputs.precedents }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/action/scan.sh"'
    - id: sarif
      if: ${{ !cancelled() && inputs.sarif == 'true' && steps.scan.outputs.status != '' }}
      shell: bash
      env:
        SCAN_STATUS: ${{ steps.scan.outputs.status }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/action/sarif.sh"'
    - if: ${{ !cancelled() && steps.sarif.outputs.file != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.sarif.outputs.file }}
        category: tensorguard
