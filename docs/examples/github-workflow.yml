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
          path: patched
          persist-credentials: false # the token can write, so keep it from the code under test
      - uses: actions/checkout@v6
        with:
          path: stock
          persist-credentials: false
          ref: ${{ github.event.pull_request.base.sha }}
      - name: Build both servers
        run: |
          for side in stock patched; do
            cmake -S "$side" -B "$side/build" -DGGML_HIP=ON
            cmake --build "$side/build" --target llama-server --parallel
          done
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
          stock: 127.0.0.1:8080
          stock-cmd: stock/build/bin/llama-server -m "$MODEL" --port 8080 --parallel 8 -c 32768
          patched: 127.0.0.1:8080
          patched-cmd: patched/build/bin/llama-server -m "$MODEL" --port 8080 --parallel 8 -c 32768
          capture-flags: |
            --suite=thorough
          gate-flags: |
            --tolerance=standard
          comment: true
