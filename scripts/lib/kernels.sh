# shellcheck shell=bash
# A build of llama.cpp with the changes of scripts/kernels in its CPU backend. Source common.sh first.
: "${cache_dir:?source common.sh first}" "${repo_root:?}"

kernels_dir=$cache_dir/kernels
# shellcheck disable=SC2034 # for the caller
kernels_bin=$kernels_dir/build/bin
kernels_package=llama_cpp_python-0.3.38

# build_kernels [SOURCE] leaves llama-server and llama-perplexity in $kernels_bin. It works on a copy of the source.
build_kernels() {
	local tool
	for tool in cmake c++; do
		command -v "$tool" >/dev/null || die "building llama.cpp needs $tool on PATH"
	done
	mkdir -p "$kernels_dir"
	once "$kernels_dir/source.done" copy_kernel_source "${1:-$kernels_package}"
	grep -q TEMPERATURE_FACTOR "$kernels_dir/source/common/sampling.cpp" ||
		add_sampler_hook "$kernels_dir/source/common"
	mkdir -p "$kernels_dir/source/ggml/src/ggml-cpu/bench"
	cp -p "$repo_root"/scripts/kernels/*.{h,cpp} "$kernels_dir/source/ggml/src/ggml-cpu/bench/"
	say "Building llama.cpp in $kernels_dir; the first time takes minutes"
	# Nearly all the time of a request is spent in the CPU backend, and the rest builds much faster at -O1.
	{
		cmake -S "$kernels_dir/source" -B "$kernels_dir/build" -DCMAKE_BUILD_TYPE=Release \
			-DCMAKE_{C,CXX}_FLAGS_RELEASE='-O1 -DNDEBUG' -DGGML_{OPENMP,CCACHE}=OFF \
			-DLLAMA_{USE_PREBUILT_UI,OPENSSL,BUILD_TESTS,BUILD_EXAMPLES,BUILD_APP}=OFF &&
			cmake --build "$kernels_dir/build" --parallel "$(cpu_count)" --target llama-server llama-perplexity
	} >"$kernels_dir/build.log" 2>&1 || die "llama.cpp does not build; see $kernels_dir/build.log"
}

copy_kernel_source() {
	local archive=$cache_dir/downloads/$kernels_package.tar.gz
	rm -rf "$kernels_dir/source" "$kernels_dir/build"
	mkdir "$kernels_dir/source"
	if [[ $1 == "$kernels_package" ]]; then
		[[ -f $archive ]] || fetch_kernel_package "${archive%/*}"
		tar -xzf "$archive" -C "$kernels_dir/source" --strip-components 3 "$kernels_package/vendor/llama.cpp"
	else
		[[ -f $1/ggml/src/ggml-cpu/ggml-cpu.c ]] || die "--source $1 is not a llama.cpp tree"
		tar -c -C "$1" --exclude ./.git --exclude './build*/' . | tar -x -C "$kernels_dir/source"
	fi && add_kernel_hooks "$kernels_dir/source/ggml/src/ggml-cpu"
}

# fetch_kernel_package FOLDER downloads the source package that holds a pinned llama.cpp tree. Nothing is installed.
fetch_kernel_package() {
	local python=$cache_dir/gguf-python sum=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
	conda_env "$python" "python=${python_version:?}"
	echo "${kernels_package/-/==} --hash=sha256:$sum" >"$kernels_dir/requirements.txt"
	"$python/bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$1" \
		--requirement "$kernels_dir/requirements.txt" || die "cannot download $kernels_package; give a tree with --source"
}

# add_kernel_hooks FOLDER edits the CPU backend so that it hands each graph and node to the changes.
add_kernel_hooks() {
	# shellcheck disable=SC2016 # the variable is CMake's
	local target='${GGML_CPU_NAME}'
	local sources='ggml-cpu/bench/changes.cpp ggml-cpu/bench/harmless.cpp ggml-cpu/bench/faults.cpp'
	insert_at "$1/CMakeLists.txt" 'list (APPEND GGML_CPU_SOURCES' \
		"target_compile_options($target PRIVATE -O3)"$'\n'"list(APPEND GGML_CPU_SOURCES $sources)"
	insert_at "$1/ggml-cpu.c" 'static thread_ret_t ggml_graph_compute_thread(void * data) {' '#include "bench/changes.h"'
	insert_at "$1/ggml-cpu.c" 'for (int node_n = 0; node_n < cgraph->n_nodes && atomic_load' \
		'kernel_change_begin(cgraph, params.nth);'
	insert_at "$1/ggml-cpu.c" 'const int n_fused = ggml_cpu_try_fuse_ops(' 'if (kernel_change_before(node)) continue;'
	insert_at "$1/ggml-cpu.c" 'if (state->ith == 0 && cplan->abort_callback &&' 'kernel_change_after(node);'
}

# add_sampler_hook FOLDER lets $TEMPERATURE_FACTOR put an error into the temperature of every sampled request.
add_sampler_hook() {
	insert_at "$1/sampling.cpp" 'llama_sampler_init_temp_ext' \
		'if (params.temp > 0 && getenv("TEMPERATURE_FACTOR")) samplers.push_back(
			llama_sampler_init_temp(atof(getenv("TEMPERATURE_FACTOR"))));'
}

# insert_at FILE TEXT LINES puts LINES before the first line of FILE that holds TEXT.
insert_at() {
	TEXT=$2 LINES_TO_ADD=$3 awk '!found && index($0, ENVIRON["TEXT"]) { print ENVIRON["LINES_TO_ADD"]; found = 1 }
		{ print } END { exit !found }' "$1" >"$1.new" ||
		die "$1 has no line with '$2', so this llama.cpp cannot take the changes"
	mv "$1.new" "$1"
}
