package lookup

import "github.com/inferpair/inferpair/compare/result"

// These names have moved to package result.
var (
	Evidence       = (*result.Cell).Evidence
	Views          = (*result.Cell).Views
	MainView       = (*result.Cell).MainView
	Twins          = (*result.Cell).Twins
	DecodeCoverage = (*result.Cell).DecodeCoverage
	Change         = (*result.Cell).Change
	KeptUp         = (*result.Cell).KeptUp
	Unchanged      = (*result.Change).Unchanged
	How            = result.How
	Names          = result.Names
)
