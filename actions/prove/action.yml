name: depute prove
description: Shows whether a pull request's tests fail without its change, and marks the breaks that they miss.

inputs:
  range:
    description: The commits to prove, such as main..HEAD. Left out, the pull request.
    default: ""
  kind:
    description: What the change is. One of behaviour, refactor, tests and prose.
    default: behaviour
  trust:
    description: Give consent to depute.toml. Set it to true only in a job that holds no secrets.
    default: "false"

runs:
  using: composite
  steps:
    - name: Install depute
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - name: Prove
      shell: bash
      env:
        RANGE: ${{ inputs.range }}
        KIND: ${{ inputs.kind }}
        TRUST: ${{ inputs.trust }}
      run: |
        if [ "$TRUST" = true ]; then export DEPUTE_TRUST=1; fi
        depute prove --kind "$KIND" -- ${RANGE:+"$RANGE"}
