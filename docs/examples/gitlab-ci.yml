# Gates merge requests to llama.cpp against a stored baseline, on a runner that has a GPU, Go and CMake.
# Set the variables INFERPAIR_GIT_URL (your clone of inferpair), MODEL (a GGUF file on the runner)
# and BASELINE (a stock capture on the runner).
inferpair:
  tags: [gpu]
  # Two jobs on one card would disturb each other's timings.
  resource_group: gpu
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git clone --depth 1 "$INFERPAIR_GIT_URL" .inferpair
    - go build -C .inferpair -o inferpair ./cmd/inferpair
    - cmake -B build -DGGML_HIP=ON
    - cmake --build build --target llama-server --parallel
    # Exit code 1 means that the server died, which the report then shows.
    - >-
      .inferpair/inferpair capture --baseline "$BASELINE" --label patched --out gate/patched --url 127.0.0.1:8080
      --cmd 'build/bin/llama-server -m "$MODEL" --port 8080 --parallel 8 -c 32768' || [ $? -eq 1 ]
    - .inferpair/inferpair compare --out gate "$BASELINE" gate/patched
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: gate/report.xml
