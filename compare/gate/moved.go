package gate

import "github.com/inferpair/inferpair/capture/record"
import "github.com/inferpair/inferpair/compare/result"

// These names have moved to package result.
type (
	Status          = result.Status
	Numerics        = result.Numerics
	Speed           = result.Speed
	Verdict         = result.Verdict
	Check           = result.Check
	Level           = result.Level
	SliceResult     = result.SliceResult
	Finding         = result.Finding
	BehaviourResult = result.BehaviourResult
	Narrowed        = result.Narrowed
	Doubt           = record.Doubt
)

const (
	Pass               = result.Pass
	Inconclusive       = result.Inconclusive
	Fail               = result.Fail
	Identical          = result.Identical
	SameText           = result.SameText
	WithinNoise        = result.WithinNoise
	WithinTolerance    = result.WithinTolerance
	NumericsUndecided  = result.NumericsUndecided
	Different          = result.Different
	Faster             = result.Faster
	Slower             = result.Slower
	NoMeasurableChange = result.NoMeasurableChange
	Unclear            = result.Unclear
	NoInterval         = result.NoInterval
	KeptUp             = result.KeptUp
	NotJudged          = result.NotJudged
)
