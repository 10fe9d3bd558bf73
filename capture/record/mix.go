package record

// MixedPhase is the phase that sends full batches, long prompts, long answers and cached prefixes together.
const MixedPhase = "mixed"

// Mix is the size of the mixed phase, as it was fitted to stock's limits and speed. Lengths are in tokens, and a part
// whose length is 0 is left out.
type Mix struct {
	// Steps is the longest answer. Its batch is full until the shortest ends, and then drains through every size.
	Steps int `json:"steps"`
	// DeepPrefix is cached for a quarter of that batch.
	DeepPrefix int `json:"deep_prefix"`
	// Lengths is the longest of the prompts that are sent at every length.
	Lengths int `json:"lengths"`
	// Prefix is the longest that is cached. Its requests are sent alone.
	Prefix int `json:"prefix"`
	// BatchPrefix is cached for a full batch.
	BatchPrefix int `json:"batch_prefix"`
	// ColdPrompt is the length of ColdPrompts that are not cached, and are sent as one batch.
	ColdPrompt  int `json:"cold_prompt"`
	ColdPrompts int `json:"cold_prompts"`
	// Shrunk says that the server was too slow for the full size.
	Shrunk bool `json:"shrunk,omitempty"`
}

// DeepStage is that of the mixed phase's long answers. The one before fills the cache for them.
const DeepStage = 1
