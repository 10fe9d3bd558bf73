package credential

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for want, names := range map[meaning]string{
		certain: `PGPASSWORD AUTHTOKEN API_KEYS X_TOKEN accessToken X-Api-Key sig api_key APIKey apikeys HF_TOKEN hft
			key Authorization Proxy-Authorization Cookie X-Auth X-Amz-Signature X-Amz-Credential AWS_SECRET_ACCESS_KEY
			SECRET_KEY_BASE API_KEY_2 API_KEY_PROD clientSecret DB_PASS MYSQL_PWD GITHUB_PAT HFTOKEN
			passphrase OPENAIKEY MAX_API_KEY MINIO_TOKEN ADMIN_TOKEN auth.token REQUIRE_PASSWORD REQUIRE_API_KEY VLLM_KEYS`,
		doubtful: `max-tokens max_tokens eos_token max-num-batched-tokens maxTokens MAXTOKENS REDIS_CACHE_KEY
			num_key_value_heads nth-token prompt-tokens tokenizer.ggml.add_bos_token skip_special_tokens
			bypass monkey per_token MY_TOKENS NEW_TOKEN INPUT_TOKEN AZURE_ML_PRIMARY_KEY
			token_prod preserved_tokens extra_key
			routing_key tool_token opt-pass FUSE_PASS quantize-keys`,
		ordinary: `tokenizer cache-type-k TOKENIZERS_PARALLELISM api-key-env api-key-file ssl-keyfile HF_TOKEN_PATH
			prompt_cache_key PWD OLDPWD stop-signal sig-proxy author keep config pass-config stop_token_ids`,
	} {
		for name := range strings.FieldsSeq(names) {
			for value, least := range map[string]meaning{"fuse_rope": certain, "4096": certain, "x7Kq29fLm3": doubtful} {
				if hidden := InCommand(name+"="+value).Redacted() == name+"="+Mark; hidden != (want >= least) {
					t.Errorf("%s=%s is hidden: %t", name, value, hidden)
				}
			}
		}
	}
}

// In these tables «» surrounds what must become a mark.
var marked = regexp.MustCompile(`«[^»]*»`)

func textAndRedaction(example string) (text, redacted string) {
	return strings.NewReplacer("«", "", "»", "").Replace(example), marked.ReplaceAllString(example, Mark)
}

var commands = []string{
	`vllm serve m --api-key «abc» --max-num-batched-tokens 8192 --tokenizer t`,
	`docker run -e HF_TOKEN=«hf_1» -e TOKENIZERS_PARALLELISM=false --hf-token=«"a b"»`,
	`serve --api-key «first second» -hft «hf_1» --port 1`,
	`serve --api-key "$KEY" --api-key-file keys.txt`,
	`fetch https://«me:pw»@host/m?token=«t1»&v=2 -H 'Authorization: Bearer «abcdefgh1»'`,
	`PGPASSWORD=«a1» AUTHTOKEN=«'b 2'» API_KEYS=«c3,d4» serve --accessToken «e5»;next`,
	`X_TOKEN=«${V:-two words}» serve --x ${HF_TOKEN:-«abc»} --y ${PORT:-80}`,
	`V=«abc»; X_TOKEN=$V Y_TOKEN=$(cat f) Z_TOKEN="$(cat f)" W_TOKEN=${W:?unset} serve`,
	`serve --password «'$ecret'» --token «pre$V» --secret «a"b c"d» --key «a\ b» m`,
	`curl -H 'X-Api-Key: «x»' -H "Cookie: «a=b; c=d»" -HX-Auth:«y» -H "X-Key: $K" -H 'Accept: text/html'`,
	`curl 'https://host/m?v=2&sig=«a%2Fb»&w=3' -v secrets:/run/secrets`,
	`ssh host 'HF_TOKEN=«abc» serve -m a --api-key «"d e"»' --x 'y'`,
	`sh -c 'X_TOKEN='«\''a b'\'»' serve -m a'`,
	`docker run -e "DB_PASSWORD=«two words»" '--password=«two words»' image`,
	`OPTS="--api-key «abc» --port 1" serve`,
	"serve --api-key \\\n  «abc» \\\n  --port 1",
	"# don't\nserve --api-key '«abc'»",
	`serve --config '{"accessToken": "«abc»", "eos_token": "</s>"}' --c "{\"api_key\":\"«abc»\"}"`,
	`serve --a "{\"api_key\":\"$KEY\"}" --b '{"api_key":"'$KEY'"}' --c '{"api_key":"«$ecret»"}'`,
	"cat >c <<E\n{\"api_key\": \"«abc»\"}\npassword: «abc»\nE",
	`FUSE_KEY=1 serve --use-token --port 1 --no-auth model --chunk-tokens 4096 --cache-type-k q8_0 --token`,
	`API_KEY=«$'a b'» serve --allow-credentials org/Model-7B --eos-token '<|end_of_text|>' --max-tokens $N`,
	`serve --require-auth-token «x7Kq29fLm3» --tokens «/9jK2mPq8vRt=» --return-tokens-as-token-ids org/Mixtral8x7B`,
	`TOKEN_PROD=«word» OPENAI_KEY_PROD=«word» AUTH_HEADER=«word» TOKEN_BUDGET=4096 SSH_AUTH_SOCK=/run/agent serve`,
	`curl -u «me:word» --user=«me:word» --proxy-user «'me:a b'» -u«me:word» -k https://host; serve -k «word» -k 5`,
	`docker run -u 1000:1000 --user "$(id -u):$(id -g)" image; python -u serve.py; timeout -k 5s serve`,
	`fetch https://host/«x7Kq29fLm3»/v1 https://host/token/«word»/v1 https://host/m/resolve/0a1b2c3d4e5f/m.gguf`,
	`serve --system 'Basic arithmetic' --upstream 'Bearer «wordlike»' --proxy 'Basic «bWU6cHc=»'`,
}

func TestCommands(t *testing.T) {
	for _, example := range commands {
		command, want := textAndRedaction(example)
		got := InCommand(command).Redacted()
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if again := InCommand(got).Redacted(); again != got {
			t.Errorf("redacted twice, %s\nbecomes         %s", got, again)
		}
		for _, prefix := range []string{"", "--cmd="} {
			if asArgument := InArguments([]string{prefix + command})[0].Redacted(); asArgument != prefix+got {
				t.Errorf("as an argument, %s\nand not         %s", asArgument, prefix+got)
			}
		}
	}
}

var objects = []string{
	`{"accessToken":"«a\"b»","max_tokens":4096,"eos_token":"</s>","api_key":null,"use_token":true}`,
	`{"api_keys":["«a»","«b»"],"auth":{"user":"«me»","more":["«c»"]},"user":"me"}`,
	`{"api\u005fkey" : "«a»", "logit_bias":{"key":-100},"budget_tokens":10000}`,
	`{"tools":[{"url":"https://h/?v=1\u0026sig=«a\/b»","headers":{"Authorization":"«Bearer b»"}}]}`,
	`{"schema":{"properties":{"password":{"type":"string","enum":["a"]}},"required":["password"]},"key":"«a»"}`,
	`{"properties":{"api_key":"«a»"},"description":"Basic information on https://me@host"}`,
	`{"messages":[{"content":"https://h/?sig=a","password":"b"}],"prompt":"?key=c"}`,
	`{"tools":[{"description":"Basic calculator"}],"guided_choice":["Basic arithmetic","Bearer instruments"]}`,
	`{"upstream":"Bearer «SEKabcdef123»","proxy":"basic «bWU6cHc=»"}`,
	`{"description":"Uses Bearer authentication, so send Bearer «SEKabcdef123» or Basic «bWU6cHc=» to it"}`,
	`{"logit_bias":{" pass":-1000,"key":1000},"bias":{"key":-1000},"token_budget":{"mode":"fixed"}}`,
	`{"preserved_tokens":["<tool_call>"],"grammar_triggers":[{"token":151657},{"token":"<think>"}],"extra_key":"a"}`,
	`{"headers":["«X-Api-Key: a»","Accept: text/html"],"stop":["Key: value"],"routing_key":"«x7Kq29fLm3»"}`,
	`{"extra_headers":{"X-Upstream":"Bearer «token-abc124»"}}`,
	`{"source":"https://«me:pw»@host/m"}`,
}

func TestJSON(t *testing.T) {
	for _, example := range objects {
		text, want := textAndRedaction(example)
		got := InJSON(text).Redacted()
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if fields := InJSON(got).MarkedFields(); (len(fields) > 0) != (got != text) {
			t.Errorf("%s has marks under %q", got, fields)
		}
	}
	redacted := InJSON(`{"pin":{"access_token":123456789},"id":{"password":1234},` +
		`"enum":["[redacted]"],"note":"Write [redacted]"}`).Redacted()
	fields := InJSON(redacted).MarkedFields()
	if !json.Valid([]byte(redacted)) || !slices.Equal(fields, []string{"pin", "id"}) {
		t.Errorf("%s has marks under %q", redacted, fields)
	}
}

func TestValuesAreScrubbedAsAServerWouldShowThem(t *testing.T) {
	t.Setenv("PLAIN", "from-variable")
	t.Setenv("AUTHTOKENS", "inherited-1,inherited-2")
	command := `A_TOKEN=${PLAIN:-unused-default} B_TOKEN=${UNSET:-the-default} API_KEYS=listed-1,listed-2 ` +
		`serve -m 'https://user:the-password@host/m?sig=a%2Fb%2Fc' --tokenizer readable --key "$(readable $PLAIN)"`
	scrubber := NewScrubber(append(InCommand(command).Values(), OfEnvironment()...))
	log := "from-variable unused-default the-default listed-2 the-password a/b/c inherited-2 $(readable"
	if got, want := scrubber.Scrub(log), strings.Repeat(Mark+" ", 7)+"$(readable"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAMarkMatchesOneWord(t *testing.T) {
	const stored = "serve --cache-key [redacted]"
	for now, want := range map[string]bool{
		stored: true, "serve --cache-key a": true, "serve --cache-key 'a b'": true,
		stored + " --fast": false, "serve --cache-key a;b": false, "other --cache-key a": false,
	} {
		if Matches(stored, now) != want {
			t.Errorf("%q matches: %t", now, !want)
		}
	}
}

func FuzzRedaction(f *testing.F) {
	for _, example := range slices.Concat(commands, objects) {
		text, _ := textAndRedaction(example)
		f.Add(text)
	}
	f.Add(`{"key":["a",12345,{"b":"http://c@d"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := InCommand("X_TOKEN=planted " + text).Redacted(); !strings.HasPrefix(got, "X_TOKEN="+Mark) {
			t.Errorf("got %q", got)
		}
		if got := InArguments([]string{"--token", "x" + text})[1].Redacted(); got != Mark {
			t.Errorf("got %q", got)
		}
		if !json.Valid([]byte(text)) {
			return
		}
		got := InJSON(text).Redacted()
		if !json.Valid([]byte(got)) {
			t.Errorf("%q is no longer JSON", got)
		}
		if got != text && len(InJSON(got).MarkedFields()) == 0 {
			t.Errorf("%q was changed and has no marked field", got)
		}
	})
}
