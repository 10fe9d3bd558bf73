package compare

import "github.com/inferpair/inferpair/compare/internal/behaviour"

type (
	// Behaviour is what the behaviour stage showed: a tally for each check, and the fit of the sampler's draws.
	Behaviour = behaviour.Stage
	// BehaviourTally is what one check saw on each side.
	BehaviourTally = behaviour.Tally
	// Lapse is one answer of the stage that was not what it should have been.
	Lapse = behaviour.Lapse
)
