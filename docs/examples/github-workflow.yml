# Gates pull requests to llama.cpp on one GPU. Copy it to .github/workflows/ and set the repository
# variables INFERPAIR_GIT_URL (your clone of inferpair) and MODEL (a GGUF file on the runner).
name: inferpair
on: pull_request

permissions:
  contents: read
  pull-requests: write # for the comment

jobs:
  gate:
    # A fork's code must not run on your own machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 90
    env:
      MODEL: ${{ vars.MODEL }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # the pull request as merged, and the commit that it is merged into
          persist-credentials: false # the token can write, so keep it from the code under test
      - name: Fetch inferpair
        env:
          INFERPAIR_GIT_URL: ${{ vars.INFERPAIR_GIT_URL }}
        run: |
          rm -rf inferpair
          git clone --depth 1 "$INFERPAIR_GIT_URL" inferpair
      - uses: actions/setup-go@v6
        with:
          go-version-file: inferpair/go.mod
          cache-dependency-path: inferpair/go.sum
      - uses: ./inferpair/.github/actions/inferpair
        with:
          capture-flags: |
            --git=HEAD^..HEAD
            --build=cmake -B build -DGGML_HIP=ON && cmake --build build -t llama-server
            --cmd=build/bin/llama-server -m "$MODEL" --port {port} --parallel 8 -c 32768
          comment: true
