package compare

import "github.com/inferpair/inferpair/compare/result"

// These names have moved to package result.
type (
	Side           = result.Side
	Difference     = result.Difference
	Design         = result.Design
	Cell           = result.Cell
	Setting        = result.Setting
	FailureRow     = result.FailureRow
	Wave           = result.Wave
	RequestRow     = result.RequestRow
	Comparison     = result.Comparison
	Distribution   = result.Distribution
	Interval       = result.Interval
	Spread         = result.Spread
	Estimate       = result.Estimate
	Signed         = result.Signed
	Change         = result.Change
	Evidence       = result.Evidence
	Parting        = result.Parting
	RoundingProbe  = result.RoundingProbe
	HiddenLogprobs = result.HiddenLogprobs
	TimedText      = result.TimedText
	ObservedKL     = result.ObservedKL
	View           = result.View
	Spikes         = result.Spikes
	TokenBand      = result.TokenBand
	SliceKind      = result.SliceKind
	Slice          = result.Slice
	Divergence     = result.Divergence
	Gross          = result.Gross
	FaultKind      = result.FaultKind
	Fault          = result.Fault
	Bin            = result.Bin
	TokenDiff      = result.TokenDiff
	Continuation   = result.Continuation
	Alternative    = result.Alternative
	Origin         = result.Origin
	Prefill        = result.Prefill
	Reference      = result.Reference
	Resources      = result.Resources
	GPUUse         = result.GPUUse
	Series         = result.Series
	Memory         = result.Memory
	SLO            = result.SLO
	Attainment     = result.Attainment
	Tasks          = result.Tasks
	TaskScore      = result.TaskScore
	FlippedTask    = result.FlippedTask
	Trace          = result.Trace
	GrossEvent     = result.GrossEvent
	Traffic        = result.Traffic
	Behaviour      = result.Behaviour
	BehaviourTally = result.BehaviourTally
	Lapse          = result.WrongAnswer
)

const (
	MetricThroughput  = result.MetricThroughput
	MetricRequestRate = result.MetricRequestRate
	MetricE2E         = result.MetricE2E
	MetricTTFT        = result.MetricTTFT
	MetricTTFTAt      = result.MetricTTFTAt
	MetricTPOT        = result.MetricTPOT
	MetricGap         = result.MetricGap
	MetricGoodput     = result.MetricGoodput
	MetricEnergy      = result.MetricEnergy
	MetricVRAM        = result.MetricVRAM
	MetricHostMemory  = result.MetricHostMemory
	SliceAll          = result.SliceAll
	SliceFirstToken   = result.SliceFirstToken
	SliceDecode       = result.SliceDecode
	SliceContext      = result.SliceContext
	SliceDepth        = result.SliceDepth
	SlicePeriodic     = result.SlicePeriodic
	SliceCacheHit     = result.SliceCacheHit
	SliceSharedPrefix = result.SliceSharedPrefix
	SliceLate         = result.SliceLate
	SliceRun          = result.SliceRun
	FaultError        = result.FaultError
	FaultShort        = result.FaultShort
	FaultInvalid      = result.FaultInvalid
	FaultConstant     = result.FaultConstant
	FaultNotGreedy    = result.FaultNotGreedy
	FaultText         = result.FaultText
	FaultUnparsed     = result.FaultUnparsed
	FaultField        = result.FaultField
	FaultFinish       = result.FaultFinish
	FaultStop         = result.FaultStop
	FaultMalformed    = result.FaultMalformed
	FaultGrammar      = result.FaultGrammar
	FaultPrompt       = result.FaultPrompt
)

var ParseSLO = result.ParseSLO
