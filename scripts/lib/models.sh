# shellcheck shell=bash
# The models that the real servers run. Source common.sh first.
: "${cache_dir:?source common.sh first}" "${repo_root:?}"

trained_model=HuggingFaceTB/SmolLM2-135M-Instruct
trained_model_dir=$cache_dir/${trained_model#*/}
experts_model=ibm-granite/granite-3.1-1b-a400m-instruct
experts_model_dir=$cache_dir/${experts_model#*/}
vision_model=HuggingFaceTB/SmolVLM-256M-Instruct
vision_model_dir=$cache_dir/${vision_model#*/}
gguf_python=$cache_dir/gguf-python

# fetch_model NAME FOLDER downloads the files that stdin lists, each after its SHA-256.
fetch_model() {
	local sum file
	while read -r sum file; do
		download "${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/main/$file" "$2/$file" "$sum"
	done
}

# fetch_trained_model puts the model's own files, 270 MB, in $trained_model_dir.
fetch_trained_model() {
	fetch_model "$trained_model" "$trained_model_dir" <<-'END'
		8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a config.json
		87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013 generation_config.json
		2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52 special_tokens_map.json
		9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c tokenizer.json
		4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df tokenizer_config.json
		5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c model.safetensors
	END
}

# fetch_experts_model does the same for the mixture of experts, which has 2.7 GB.
fetch_experts_model() {
	fetch_model "$experts_model" "$experts_model_dir" <<-'END'
		f1b64813debfabeb9cc20f1a13ed8248da6774fe54e532d19912d4b3f2ab335d config.json
		ed944c0b3d71e2d651a5ba0f8e7b350faff30031c8e3353de70b12b9c1bf5654 tokenizer.json
		ab17e0d532ecf47e9d8451939dd81f25dd98c5fba4b6742584549bbf9c1f06b9 tokenizer_config.json
		ac02591061f1344027a7e7b11dbb4143f75f166c47dc09b742f5de3ab1dde1d1 model.safetensors
	END
}

# fetch_vision_model does the same for the model that takes images, which has 510 MB.
fetch_vision_model() {
	fetch_model "$vision_model" "$vision_model_dir" <<-'END'
		b70fb4bfde88df9eeebc9d8ff523733b8bf70d6c9b06c610325960e06ae9db52 config.json
		6cb6e36d6fcb88ca1502c4a26750715dc3e7dedddc9a8f17b27d8d167d1457e7 preprocessor_config.json
		5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a tokenizer.json
		8a68fb58021bc3df79d70f3d5fa79d2e709083872be1f6965cc9bcd12f3ba66a tokenizer_config.json
		74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e model.safetensors
	END
}

# gguf_path MODEL TYPE prints where that file is kept. MODEL is smollm2, granite, smolvlm or tiny, or else projector
# for smolvlm's vision encoder, or adapter1 or adapter2 for a LoRA adapter of smollm2. TYPE is f32, f16, q8_0 or q4_0.
gguf_path() { printf '%s\n' "$cache_dir/gguf/$1-$2.gguf"; }

# make_gguf MODEL TYPE writes that file unless it is there. $GGUF_PYTHON may name a Python that has gguf and numpy.
make_gguf() {
	local model=$1 type=$2 file writer
	file=$(gguf_path "$model" "$type")
	[[ -f $file ]] && return
	[[ $type =~ ^(f32|f16|q8_0|q4_0)$ ]] || die "unknown type of weights '$type'; choose f32, f16, q8_0 or q4_0"
	case $model in
	smollm2) fetch_trained_model && writer=("$repo_root/scripts/models/convert.py" "$trained_model_dir") ;;
	granite) fetch_experts_model && writer=("$repo_root/scripts/models/convert.py" "$experts_model_dir") ;;
	smolvlm) fetch_vision_model && writer=("$repo_root/scripts/models/convert.py" "$vision_model_dir") ;;
	projector) fetch_vision_model && writer=("$repo_root/scripts/models/projector.py" "$vision_model_dir") ;;
	adapter[12]) fetch_trained_model && writer=("$repo_root/scripts/models/adapter.py" "$trained_model_dir" "${model: -1}") ;;
	tiny) writer=("$repo_root/scripts/models/tiny.py") ;;
	*) die "unknown model '$model'; choose smollm2, granite, smolvlm or tiny" ;;
	esac
	[[ -n ${GGUF_PYTHON:-} ]] || python_env "$gguf_python" gguf==0.19.0 numpy==2.2.6
	say "Writing $file"
	mkdir -p "${file%/*}"
	"${GGUF_PYTHON:-$gguf_python/bin/python}" -B "${writer[@]}" --type "$type" "$file.part" >&2 ||
		die "cannot write $file"
	mv "$file.part" "$file"
}
