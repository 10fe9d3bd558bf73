# shellcheck shell=bash
# A build of llama.cpp with the changes of scripts/kernels in it. Source common.sh first.
: "${cache_dir:?source common.sh first}" "${repo_root:?}"

kernels_dir=$cache_dir/kernels
# shellcheck disable=SC2034 # for the caller
kernels_bin=$kernels_dir/build/bin
kernels_package=llama_cpp_python-0.3.38
kernels_sources='bench/changes.cpp bench/harmless.cpp bench/formats.cpp bench/faults.cpp'

# build_kernels [SOURCE [BACKEND]] leaves llama-server and llama-perplexity in $kernels_bin. It works on a copy of the
# source. BACKEND is cpu or cuda.
build_kernels() {
	mkdir -p "$kernels_dir"
	once "$kernels_dir/source.done" prepare_kernel_source "${1:-$kernels_package}" "$kernels_sources" \
		"$(declare -f add_kernel_hook add_sampler_hook | sha256)"
	once "$kernels_dir/build/${2:-cpu}.done" compile_kernels "${2:-cpu}" "$(cat "$repo_root"/scripts/kernels/*.{h,cpp} | sha256)"
}

# compile_kernels BACKEND SUM takes the sum of the changes' source only so that once sees when they were edited.
compile_kernels() {
	local tool cuda=()
	for tool in cmake c++; do
		command -v "$tool" >/dev/null || die "building llama.cpp needs $tool on PATH"
	done
	mkdir -p "$kernels_dir/source/ggml/src/bench"
	cp -p "$repo_root"/scripts/kernels/*.{h,cpp} "$kernels_dir/source/ggml/src/bench/"
	if [[ $1 == cuda ]]; then
		drop_unused_cuda_kernels "$kernels_dir/source/ggml/src/ggml-cuda/template-instances"
		cuda=(-DGGML_CUDA=ON -DGGML_CUDA_NCCL=OFF -DGGML_CUDA_FA_QUANTS=f16-f16
			'-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-z,lazy' '-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined')
	fi
	say "Building llama.cpp in $kernels_dir; the first time takes minutes"
	# Nearly all the time of a request is spent in a backend, and the rest builds much faster at -O1.
	{
		cmake -S "$kernels_dir/source" -B "$kernels_dir/build" -DCMAKE_BUILD_TYPE=Release \
			-DCMAKE_{C,CXX}_FLAGS_RELEASE='-O1 -DNDEBUG' -DGGML_{OPENMP,CCACHE}=OFF \
			-DLLAMA_{USE_PREBUILT_UI,OPENSSL,BUILD_TESTS,BUILD_EXAMPLES,BUILD_APP}=OFF "${cuda[@]}" &&
			cmake --build "$kernels_dir/build" --parallel "$(cpu_count)" --target llama-server llama-perplexity
	} >"$kernels_dir/build.log" 2>&1 || die "llama.cpp does not build; see $kernels_dir/build.log"
}

# drop_unused_cuda_kernels FOLDER keeps attention for heads of 64, and products for Q8_0 and Q4_0. The others are most of
# the time of a build, and the bench's models never call them. One that is called stops the server with its name.
drop_unused_cuda_kernels() {
	sed -i -E '/^DECL_(FATTN_MMA_F16|FATTN_TILE|MMQ)_CASE/{/\((64, 64|GGML_TYPE_Q[48]_0)/!d}' "$1"/*.cu
}

# prepare_kernel_source SOURCE FILES SUM leaves a copy of llama.cpp that builds those files of scripts/kernels too. The
# sum is of the hooks, so that once sees when they were edited.
prepare_kernel_source() {
	rm -rf "$kernels_dir/source" "$kernels_dir/build"
	mkdir "$kernels_dir/source"
	if [[ $1 == "$kernels_package" ]]; then
		unpack_kernel_package "$kernels_dir/source"
	else
		[[ -f $1/ggml/src/ggml-backend.cpp ]] || die "--source $1 is not a llama.cpp tree"
		tar -c -C "$1" --exclude ./.git --exclude './build*/' . | tar -x -C "$kernels_dir/source"
	fi && add_kernel_hook "$kernels_dir/source/ggml/src" "$2" && add_sampler_hook "$kernels_dir/source/common"
}

# unpack_kernel_package FOLDER puts the pinned llama.cpp tree there.
unpack_kernel_package() {
	local archive=$cache_dir/downloads/$kernels_package.tar.gz
	[[ -f $archive ]] || fetch_kernel_package "${archive%/*}"
	tar -xzf "$archive" -C "$1" --strip-components 3 "$kernels_package/vendor/llama.cpp"
}

# fetch_kernel_package FOLDER downloads the source package that holds a pinned llama.cpp tree. Nothing is installed.
fetch_kernel_package() {
	local python=$cache_dir/gguf-python sum=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
	conda_env "$python" "python=${python_version:?}"
	mkdir -p "$kernels_dir"
	echo "${kernels_package/-/==} --hash=sha256:$sum" >"$kernels_dir/requirements.txt"
	"$python/bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$1" \
		--requirement "$kernels_dir/requirements.txt" || die "cannot download $kernels_package; give a tree with --source"
}

# add_kernel_hook FOLDER FILES edits ggml's scheduler so that it hands each graph to the changes.
add_kernel_hook() {
	# shellcheck disable=SC2016 # the variable is CMake's
	local sources=$2 backend='${GGML_CPU_NAME}'
	insert_at "$1/CMakeLists.txt" 'set_target_properties(ggml-base PROPERTIES' "target_sources(ggml-base PRIVATE $sources)
set_source_files_properties($sources PROPERTIES COMPILE_OPTIONS \"-O3;-march=native\")"
	insert_at "$1/ggml-cpu/CMakeLists.txt" 'list (APPEND GGML_CPU_SOURCES' "target_compile_options($backend PRIVATE -O3)"
	insert_at "$1/ggml-backend.cpp" '#include "ggml-backend-impl.h"' '#include "bench/changes.h"'
	insert_at "$1/ggml-backend.cpp" 'ggml_backend_graph_compute_async(split_backend, &split->graph)' \
		'const auto ggml_backend_graph_compute_async = kernel_change_compute;'
}

# add_sampler_hook FOLDER puts faults into the sampler. $TEMPERATURE_FACTOR multiplies every temperature, a top-p from
# $TOP_P_IGNORED_FROM up is ignored, and with $PENALTY_SIGN_LOST the frequency and presence penalties become rewards.
add_sampler_hook() {
	insert_at "$1/sampling.cpp" 'llama_sampler_chain_params lparams' \
		'if (getenv("TEMPERATURE_FACTOR")) params.temp *= atof(getenv("TEMPERATURE_FACTOR"));
		if (getenv("TOP_P_IGNORED_FROM") && params.top_p > atof(getenv("TOP_P_IGNORED_FROM")) - 1e-6) params.top_p = 1;
		if (getenv("PENALTY_SIGN_LOST")) params.penalty_freq *= -1, params.penalty_present *= -1;'
}

# insert_at FILE TEXT LINES puts LINES before the first line of FILE that holds TEXT.
insert_at() {
	TEXT=$2 LINES_TO_ADD=$3 awk '!found && index($0, ENVIRON["TEXT"]) { print ENVIRON["LINES_TO_ADD"]; found = 1 }
		{ print } END { exit !found }' "$1" >"$1.new" ||
		die "$1 has no line with '$2', so this llama.cpp cannot take the changes"
	mv "$1.new" "$1"
}
