package credential

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var numbered = regexp.MustCompile(`\[redacted\]#\d+`)

func TestAScreenShowsOnlyWhatIsKnownToBeHarmless(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HERE", ".")
	if err := os.Mkdir("old", 0o777); err != nil {
		t.Fatal(err)
	}
	for _, example := range []string{
		`cd old && build/bin/llama-server -m ~/m/q.gguf -ngl 99 -fa on -ctk q8_0 --port 8080 --temp 0.5 -ts 3,1`,
		`vllm serve Qwen/Qwen3-8B --dtype bfloat16 --attention-backend FLASH_ATTN --tensor-parallel-size=2`,
		`CUDA_VISIBLE_DEVICES=0,1 GGML_CUDA_FORCE=mmq python3 -m sglang.launch_server --x "$KEY" --y $HERE/old`,
		`docker run --rm --gpus all -p 127.0.0.1:8000:8000 -e X_TOKEN=[redacted] vllm/vllm-openai:v0.36.0`,
		`NCCL_ALGO=Ring vllm serve m.gguf -O3 --tool_call_parser hermes --temp .7 --cpu-range 0-7 -C 0xff -ctxcp 8`,
		`export IMAGE=server:new FLAG=--no-mmap; podman run --name gate-{port} -p 127.0.0.1:{port}:8000 "$IMAGE"`,
		`docker run ghcr.io/ggml-org/llama.cpp:server-cuda -ot 'blk\.[0-9]?\.ffn$=CPU' --config '{"custom_ops":["+rms"]}'`,
		`VAULT=«zebra/9fK3-dT8v» serve --vault «zebraQx7Lm2Pw/9fK3-dT8vBn1Yc5» --license-type «word»`,
		`MINE=«word» serve -x «word» --anything=«word» «word» «-pword» --who «me:word» --b «c2VjcmV0Cg==»`,
		`serve --id «12345678901234» --model «x7Kq29fLm3» --to «/no/such/word» --with «${X:-word}» -z «sh»`,
		`serve --system '«You are a word»' -H 'X-Team: «word»' -H 'Authorization: Bearer [redacted]'`,
		`sh -c 'exec serve --pin «word» --port 1' | tee out.log; ssh «me@host» 'A=«word» serve'`,
		`serve --config '{"who": "«word»", "n": 3, "dtype": "half", "eos": "</s>"}'`,
		`serve --from https://«me»@host/«word»/resolve/main/m.gguf?«q=word» --to http://«x7Kq29fLm3».example.org/v1`,
		`inferpair run --stock host:1/«word»/v1 --patched=http://host --stock-label mine --suite code --out any`,
		`inferpair run --prompt-template '«{a} word»' --patched-cmd 'serve -x «word»' --header 'X-Team: «word»'`,
		`inferpair run '--extra-body={"a":"«word»"}' --proxy socks5://«me:word»@host:1 --stock-stop-cmd=«word»`,
	} {
		command, want := textAndRedaction(example)
		if got := numbered.ReplaceAllString(new(Screen).Command(command), Mark); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAScreenSaysWhetherValuesDifferAndHidesTheirEchoes(t *testing.T) {
	var screen Screen
	got := screen.Command("serve -x first -y me:common") + "\n" + screen.Command("serve -x second -y me:common")
	if want := "serve -x [redacted]#1 -y [redacted]#2\nserve -x [redacted]#3 -y [redacted]#2"; got != want {
		t.Errorf("got %s", got)
	}
	if got := screen.Echoes()("no kernel second, password common"); got != "no kernel [redacted], password [redacted]" {
		t.Errorf("got %s", got)
	}
}

func FuzzScreen(f *testing.F) {
	for _, example := range commands {
		text, _ := textAndRedaction(example)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var screen Screen
		screen.JSON(text)
		screen.URL(text)
		screen.Arguments([]string{"inferpair", "--cmd", text, "--header", text})
		if got := screen.Command("serve -x planted " + text); !strings.HasPrefix(got, "serve -x "+Mark) {
			t.Errorf("got %q", got)
		}
	})
}
