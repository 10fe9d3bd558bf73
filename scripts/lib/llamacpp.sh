# shellcheck shell=bash
# llama.cpp servers, by variant. Source common.sh and models.sh first.
: "${cache_dir:?source common.sh first}"

# Settings that a caller may change after sourcing.
llamacpp_model=smollm2 # or tiny
llamacpp_server=''     # the user's own llama-server, in place of build 9222
llamacpp_gguf=''       # the user's own model, in place of ours
llamacpp_alias=model   # the name that the server gives its model
# conda-forge's build has no AVX or F16C code, so it runs F32 weights about three times as fast as F16.
llamacpp_weights=f32
llamacpp_slots=8
llamacpp_slot_context=2048
llamacpp_threads='' # empty: all cores but one

# llamacpp_pair NAME prints the stock variant and the patched one.
llamacpp_pair() {
	case $1 in
	self) echo stock stock ;;
	flash-attention) echo no-flash-attention stock ;;
	builds) echo build-6999 stock ;;
	kv-q8_0 | kv-q4_0 | weights-q8_0 | weights-q4_0) echo stock "$1" ;;
	*) die "unknown pair '$1'; see --help" ;;
	esac
}

# llamacpp_resolve VARIANT sets the caller's build, server, weights, model_file and flags.
llamacpp_resolve() {
	build=9222 weights=$llamacpp_weights flags=(--flash-attn on)
	case $1 in
	stock) ;;
	no-flash-attention) flags=(--flash-attn off) ;;
	build-6999) build=6999 ;;
	kv-q8_0 | kv-q4_0) flags+=(--cache-type-k "${1#kv-}" --cache-type-v "${1#kv-}") ;;
	weights-q8_0 | weights-q4_0) weights=${1#weights-} ;;
	*) die "unknown llama.cpp variant '$1'" ;;
	esac
	server=$cache_dir/llama.cpp-$build/bin/llama-server
	model_file=$(gguf_path "$llamacpp_model" "$weights")
	if [[ -n $llamacpp_server && $build == 9222 ]]; then server=$llamacpp_server build=''; fi
	if [[ -n $llamacpp_gguf ]]; then
		[[ $1 != weights-* ]] || die "$1 needs two model files, so it cannot take --gguf; give both to inferpair run"
		model_file=$llamacpp_gguf weights=''
	fi
}

# llamacpp_setup VARIANT installs the server and writes the model that the variant needs.
llamacpp_setup() {
	local build server weights model_file flags
	llamacpp_resolve "$1"
	[[ -z $build ]] || conda_env "$cache_dir/llama.cpp-$build" "llama.cpp=$build=cpu*"
	[[ -z $weights ]] || make_gguf "$llamacpp_model" "$weights"
	command -v "$server" >/dev/null || die "$server is not a program; give the path of llama-server"
	[[ -f $model_file ]] || die "$model_file is not a file; give the path of a GGUF model"
}

# llamacpp_command VARIANT PORT prints the command line that serves the variant.
llamacpp_command() {
	local build server weights model_file flags threads=$llamacpp_threads
	llamacpp_resolve "$1"
	# The tiny model has too little work per layer to share among threads.
	[[ $llamacpp_model != tiny ]] || threads=${threads:-1}
	threads=${threads:-$(spare_cpu_count)}
	# MKL, which multiplies during prefill, does not heed --threads.
	# --cache-ram 0 stops the server from copying each finished prompt's cache to host memory.
	shell_words env "MKL_NUM_THREADS=$threads" \
		"$server" --model "$model_file" --alias "$llamacpp_alias" --host 127.0.0.1 --port "$2" --threads "$threads" \
		--parallel "$llamacpp_slots" --ctx-size $((llamacpp_slots * llamacpp_slot_context)) --cache-ram 0 \
		--metrics --no-webui "${flags[@]}"
}

# llamacpp_check_text VARIANT PORT makes sure, once, that the converted model writes sense. A conversion fault
# would be the same on both sides, so no comparison could show it.
llamacpp_check_text() {
	local build server weights model_file flags
	llamacpp_resolve "$1"
	[[ $llamacpp_model == smollm2 && -n $weights && ! $model_file.checked -nt $model_file ]] || return 0
	with_server "$(llamacpp_command "$1" "$2")" "http://127.0.0.1:$2/health" expect_coherent_text "$2" || exit
	touch "$model_file.checked"
}

# No facts are asked for, since Q4_0 loses some. The second prompt needs word order, which a wrong RoPE layout loses.
expect_coherent_text() {
	expect_continuation "$1" 'Monday, Tuesday, Wednesday,' 'Thursday, Friday, Saturday'
	expect_continuation "$1" 'Repeat: red fox, old map, cold tea, tall gate. Repeat: red fox,' 'old map, cold tea, tall gate'
}

# expect_continuation PORT PROMPT TEXT
expect_continuation() {
	local reply
	reply=$(curl --silent --show-error --noproxy '*' "http://127.0.0.1:$1/completion" \
		--data "{\"prompt\": \"$2\", \"n_predict\": 12, \"temperature\": 0, \"response_fields\": [\"content\"]}")
	[[ $reply == *"$3"* ]] || die "the converted model does not continue '$2' with '$3'; it gave $reply"
}
