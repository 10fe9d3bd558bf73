#!/usr/bin/env bash
# Judge a harmless change and a small fault on real vLLM in bfloat16, on the CPU, against one baseline. It takes about a
# quarter of an hour once vLLM is built. DIR keeps what is finished.
#
# usage: scripts/calibrate-vllm.sh DIR [PORT]
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/vllm.sh
. "$lib/vllm.sh"

[[ ${1:--} != -* ]] || { usage && exit 2; }
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd) port=${2:-18080}

# copy_vllm NAME EDIT leaves a copy of vLLM in DIR/NAME.code, with a sed script applied to its Llama model. Its products
# take bfloat16 and sum in float32, as a GPU's do. PyTorch's own are ten times slower on a CPU without bfloat16.
copy_vllm() {
	local code=$dir/$1.code
	rm -rf "$code" && mkdir "$code" && cp -a "$vllm_prefix/lib/python$python_version/site-packages/vllm" "$code/" &&
		sed -i "$2" "$code/vllm/model_executor/models/llama.py" &&
		cat >>"$code/vllm/model_executor/layers/utils.py" <<-'END'
			def dispatch_cpu_unquantized_gemm(layer: torch.nn.Module, remove_weight: bool) -> None:
			    wide = layer.weight.data.float()
			    layer.cpu_linear = lambda x, weight, bias: torch.nn.functional.linear(x.float(), wide).to(x.dtype)
		END
}

# take NAME EDIT SERVER_FLAGS FLAG... captures one server.
take() {
	once "$dir/$1.code.done" copy_vllm "$1" "$2"
	once "$dir/$1.done" "$inferpair" capture --url "127.0.0.1:$port" --out "$dir/$1" --resume \
		--cmd "$(shell_words env "PYTHONPATH=$dir/$1.code") $(vllm_command bfloat16 "$port") $3" "${@:4}"
}

require_free_port "$port"
vllm_setup
fetch_trained_model
build_inferpair
take stock '' '' --max-tokens 32 --concurrency 8 --runs 1 --warmup 0 --behaviour=false --follow --extra-phases=false
take native-operators '' "--compilation-config '{\"custom_ops\":[\"none\"]}'" --baseline "$dir/stock"
take attention-scale 's/self.scaling = self.head_dim\*\*-0.5/& * 1.04/' '' --baseline "$dir/stock"
for change in native-operators attention-scale; do
	"$inferpair" compare --speed=false "$dir/stock" "$dir/$change" || (($? != 2))
done
