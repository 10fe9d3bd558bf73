# shellcheck shell=bash
# Ollama servers with the trained model, by variant. Source common.sh and models.sh first.
: "${cache_dir:?source common.sh first}"

ollama_version=0.24.0
ollama_prefix=$cache_dir/ollama-$ollama_version

# ollama_wrap LLAMA_SERVER turns to an Ollama that runs llama.cpp as its child. It is built from its Go module.
ollama_wrap() {
	[[ -f $1 && -x $1 ]] || die "'$1' is not a llama-server that can be run"
	ollama_version=0.40.4 ollama_child=$(cd "$(dirname "$1")" && pwd)/${1##*/}
	ollama_prefix=$cache_dir/ollama-$ollama_version
}

ollama_install() {
	if [[ -z ${ollama_child:-} ]]; then
		conda_env "$ollama_prefix" "ollama=$ollama_version=cpu*"
		return
	fi
	local module=github.com/ollama/ollama
	mkdir -p "$ollama_prefix/lib/ollama"
	ln -sf "$ollama_child" "$ollama_prefix/lib/ollama/llama-server"
	once "$ollama_prefix/.go-done" env "GOBIN=$ollama_prefix/bin" \
		go install "-ldflags=-X=$module/version.Version=$ollama_version" "$module@v$ollama_version"
}

# ollama_pair NAME prints the stock variant and the patched one.
ollama_pair() {
	case $1 in
	self) echo stock stock ;;
	flash-attention) echo no-flash-attention stock ;;
	kv-q4_0 | weights-q4_0) echo stock "$1" ;;
	*) die "unknown pair '$1'; see --help" ;;
	esac
}

# ollama_resolve VARIANT PORT sets the caller's weights, home and environment.
ollama_resolve() {
	local flash_attention=1 kv_type=f16
	weights=f32
	case $1 in
	stock) ;;
	no-flash-attention) flash_attention=0 ;;
	kv-q4_0) kv_type=q4_0 ;;
	weights-q4_0) weights=q4_0 ;;
	*) die "unknown Ollama variant '$1'" ;;
	esac
	# A home of its own keeps the user's models and key apart, and leaves the server one model to offer.
	home=$ollama_prefix/home-$weights
	environment=("HOME=$home" "OLLAMA_MODELS=$home/models" "OLLAMA_HOST=127.0.0.1:$2" OLLAMA_NO_CLOUD=1
		OLLAMA_KEEP_ALIVE=-1 OLLAMA_NUM_PARALLEL=8 OLLAMA_CONTEXT_LENGTH=2048
		"OLLAMA_FLASH_ATTENTION=$flash_attention" "OLLAMA_KV_CACHE_TYPE=$kv_type")
}

# ollama_command VARIANT PORT prints the command line that serves the variant.
ollama_command() {
	local weights home environment
	ollama_resolve "$@"
	shell_words env "${environment[@]}" "$ollama_prefix/bin/ollama" serve
}

# ollama_setup VARIANT PORT installs Ollama and imports the model, which takes a running server.
ollama_setup() {
	local weights home environment
	ollama_resolve "$@"
	ollama_install
	[[ -f $home/imported ]] && return
	make_gguf smollm2 "$weights"
	mkdir -p "$home"
	cat >"$home/Modelfile" <<-END
		FROM "$(gguf_path smollm2 "$weights")"
		PARAMETER num_thread $(spare_cpu_count)
		TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
		{{ .Content }}<|im_end|>
		{{ end }}<|im_start|>assistant
		"""
	END
	say "Importing the $weights model into Ollama"
	with_server "$(ollama_command "$@")" "http://127.0.0.1:$2/api/version" \
		env "${environment[@]}" "$ollama_prefix/bin/ollama" create model --file "$home/Modelfile" >"$home/import.log" 2>&1 ||
		die "Ollama did not import the model; see $home/import.log"
	touch "$home/imported"
}
