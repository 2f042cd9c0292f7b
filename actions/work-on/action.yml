name: depute work-on
description: Takes an issue to a reviewed, green pull request, or answers the review of a pull request.

inputs:
  number:
    description: The number of the issue, or with `remediate` of the pull request.
    required: true
  token:
    description: An App's token, or the workflow's. CI does not start by itself on what the workflow's token pushes.
    default: ${{ github.token }}
  remediate:
    description: Whether `number` is a pull request, whose review, CI and conflicts are to be mended.
    default: "false"
  merge:
    description: Whether to merge the pull request once the repository's rules are met.
    default: "false"
  budget:
    description: The most dollars that the work may cost. Left out, the limit in depute.toml.
    default: ""

outputs:
  state:
    description: How the work ended, such as done, failed, waiting or paused.
    value: ${{ steps.work.outputs.state }}
  pull:
    description: The address of the pull request, if there is one.
    value: ${{ steps.work.outputs.pull }}

runs:
  using: composite
  steps:
    - name: Install depute
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - name: Work
      id: work
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        NUMBER: ${{ inputs.number }}
        REMEDIATE: ${{ inputs.remediate }}
        MERGE: ${{ inputs.merge }}
        BUDGET: ${{ inputs.budget }}
      run: |
        export GH_TOKEN=$TOKEN GH_ENTERPRISE_TOKEN=$TOKEN DEPUTE_TRUST=1
        if ! git config user.email >/dev/null; then
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
        fi
        options=(--auto --json)
        if [ "$REMEDIATE" = true ]; then options+=(--remediate); fi
        if [ "$MERGE" = true ]; then options+=(--merge); fi
        if [ -n "$BUDGET" ]; then options+=(--budget "$BUDGET"); fi

        # Models' words go to the log, where the runner must not take them for its own commands.
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$pause" >&2
        code=0
        depute work-on "${options[@]}" -- "$NUMBER" >"$RUNNER_TEMP/depute.json" || code=$?
        echo "::$pause::" >&2
        jq -r '"state=\(.state)", "pull=\(.pull // "")"' "$RUNNER_TEMP/depute.json" >>"$GITHUB_OUTPUT"
        exit "$code"
    - name: Bundle what was built
      if: failure() || cancelled()
      shell: bash
      run: git bundle create "$RUNNER_TEMP/depute.bundle" --branches=depute --glob=refs/depute --not HEAD || true
    - name: Keep the bundle
      if: failure() || cancelled()
      uses: actions/upload-artifact@v4
      with:
        name: depute-${{ inputs.number }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/depute.bundle
        if-no-files-found: ignore
