name: inferpair
description: Gate a patched LLM inference server on computing the same as the stock one, no slower.

inputs:
  stock:
    description: URL of the stock server.
  stock-cmd:
    description: Shell command that starts the stock server.
  patched:
    description: URL of the patched server.
  patched-cmd:
    description: Shell command that starts the patched server.
  baseline:
    description: Folder of a stored stock capture, used in place of a stock server.
  config:
    description: TOML configuration file.
  capture-flags:
    description: Further flags about servers and workload, one argument a line, such as --git=main.
  gate-flags:
    description: Further flags about the verdict, one argument a line, such as --tolerance=noise.
  out:
    description: New or empty folder for captures and reports. By default one is made in the runner's temporary folder.
  artifact:
    description: Name under which that folder is kept. A * becomes random characters. Empty keeps nothing.
    default: inferpair-report-*
  binary:
    description: An inferpair program to run. By default it is built from the action's checkout, with the Go on PATH.
  comment:
    description: Set to true to keep the short report in one comment on the pull request. It needs curl and jq.
    default: "false"
  comment-key:
    description: Names that comment, so that each of several gates keeps its own.
    default: inferpair
  token:
    description: Token for the comment, with write access to pull requests.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, fail, inconclusive, or error when nothing was judged.
    value: ${{ steps.gate.outputs.verdict }}
  exit-code:
    description: 0 for pass, 1 for fail, 2 for a set-up error, 3 for inconclusive.
    value: ${{ steps.gate.outputs.exit-code }}
  out:
    description: The folder that holds the captures and report.html, report.md, report.pr.md, report.json and report.xml.
    value: ${{ steps.gate.outputs.out }}

runs:
  using: composite
  steps:
    # The last verdict is withdrawn first, in case this job never ends. Only the comment's steps get the token, so the
    # servers do not inherit it.
    - if: ${{ inputs.comment == 'true' }}
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/comment.sh"
      env:
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        PULL_NUMBER: ${{ github.event.pull_request.number }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        VERDICT: running
    # Inputs travel in the environment: written into the script, they would be run as shell code.
    - id: gate
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/gate.sh"
      env:
        INPUT_STOCK: ${{ inputs.stock }}
        INPUT_STOCK_CMD: ${{ inputs.stock-cmd }}
        INPUT_PATCHED: ${{ inputs.patched }}
        INPUT_PATCHED_CMD: ${{ inputs.patched-cmd }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_CAPTURE_FLAGS: ${{ inputs.capture-flags }}
        INPUT_GATE_FLAGS: ${{ inputs.gate-flags }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}
        INPUT_BINARY: ${{ inputs.binary }}
    - if: ${{ always() && inputs.comment == 'true' }}
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/comment.sh"
      env:
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        PULL_NUMBER: ${{ github.event.pull_request.number }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        VERDICT: ${{ steps.gate.outputs.verdict }}
        OUT: ${{ steps.gate.outputs.out }}
    - if: ${{ always() && inputs.artifact != '' && steps.gate.outputs.out != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ steps.gate.outputs.out }}
        if-no-files-found: ignore
