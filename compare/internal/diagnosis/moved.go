package diagnosis

import "github.com/inferpair/inferpair/compare/result"

// These names have moved to package result.
var BehaviourChecks = result.BehaviourChecks

const Sampler = result.StageSampler
