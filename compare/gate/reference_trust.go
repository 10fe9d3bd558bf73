package gate

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A patch that has a fault in common with the reference comes nearer to it, just as one that is more precise does, and
// the answers alone cannot tell the two apart. So a reference excuses a difference that repeats only if it is seen not
// to have the patch in it.

// whyDistrusted is empty if the reference may excuse the patch, or if there is none.
func whyDistrusted(whole subject) string {
	measured := whole.result
	var furthest *result.Cell
	for _, cell := range measured.Cells {
		if cell.Comparison != nil && trustedReference(cell) != nil && !cell.Identical() &&
			(furthest == nil || cell.Comparison.ObservedKL.Mean > furthest.Comparison.ObservedKL.Mean) {
			furthest = cell
		}
	}
	if furthest == nil {
		return ""
	}
	stock, patched, own := measured.Stock.Server, measured.Patched.Server, measured.Reference.Server
	reference, independent := furthest.Comparison.Reference, lacksThePatch(measured)
	mendsScale := independent && reference.PatchedKL < threshold.KeptDistance*reference.StockKL
	switch {
	case otherBuild(stock, patched) && otherBuild(stock, own) && !otherBuild(patched, own):
		return "it ran the patched build, so it has any fault that the patch has. Start it with stock's"
	case reference.LogitScaleFit > threshold.ScaledShare && reference.PatchedKL > threshold.StandardFloor,
		furthest.MainView().LogitScaleFit > threshold.ScaledShare && !mendsScale:
		return "the patch scales the logits, which brings any noisy model nearer to a precise one"
	case !independent &&
		slices.ContainsFunc(diagnosis.Explain(measured, chargesOf(whole, nil)), result.Finding.NamesATrigger):
		return "the difference has a trigger, as a fault does, and " + mayShareIt
	}
	return ""
}

const mayShareIt = "nothing shows that the reference lacks the patch: not its version, its files or its command"

// referenceMayShare holds back a cell that passes only for being nearer to a reference which may have the patch in it.
func referenceMayShare(s subject) []ruling {
	reference := trustedReference(s.cell)
	if reference == nil || s.distrust != "" || reference.ExcessKLCI95 == nil || reference.ExcessKLCI95[1] >= 0 ||
		lacksThePatch(s.result) {
		return nil
	}
	if twins := s.cell.SystematicView(); twins != nil && twins.Whole().Systematic.Mean <= systematicLimit(twins) {
		return nil // it has only lost some rounding
	}
	if s.distrust = mayShareIt; len(inEachView(meanKL, systematicKL)(s)) == 0 {
		return nil
	}
	return holdBack("reference", "the patch is nearer to the reference than stock is, as it would be if the two shared "+
		"a fault, and %s. Start the reference on this machine with stock's build.", mayShareIt)
}

// lacksThePatch says that the sides are seen to differ in their code, weights or command, and that the reference has
// none of the patched side's own code or arguments.
func lacksThePatch(measured *result.Result) bool {
	stock, patched, reference := measured.Stock.Server, measured.Patched.Server, measured.Reference.Server
	stocks, patcheds, references := wordsOf(stock), wordsOf(patched), wordsOf(reference)
	sharesWord := slices.ContainsFunc(patcheds, func(word string) bool {
		return !slices.Contains(stocks, word) && slices.Contains(references, word)
	})
	switch {
	case otherBuild(stock, patched):
		// A third build may be of the patched source, unless its version says otherwise.
		return otherBuild(patched, reference) &&
			(!otherBuild(stock, reference) || record.KnownToDiffer(patched.Version, reference.Version))
	case sharesWord:
		return false
	}
	otherWeights := stock.ModelDigest.Differs(patched.ModelDigest) ||
		record.KnownToDiffer(stock.Settings["model_path"], patched.Settings["model_path"])
	return otherWeights || min(len(stocks), len(patcheds), len(references)) > 0 && !slices.Equal(stocks, patcheds)
}

// otherBuild says that two servers are known to run different code.
func otherBuild(a, b *record.Server) bool {
	return record.KnownToDiffer(a.Version, b.Version) || len(a.ProgramDigest.Changes(b.ProgramDigest)) > 0
}

// wordsOf is a server's command, less the words that name its port or its weights.
func wordsOf(server *record.Server) []string {
	named := []string{server.Model}
	if address, err := url.Parse(server.URL); err == nil {
		named = append(named, address.Port())
	}
	if model := server.ModelDigest; model != nil {
		for _, file := range model.Files {
			named = append(named, filepath.Base(file.Path))
		}
	}
	return slices.DeleteFunc(strings.Fields(cmp.Or(server.Command, server.FoundCommand)), func(word string) bool {
		word = strings.Trim(word, `'"`)
		return slices.Contains(named, word[strings.LastIndexAny(word, "/:=")+1:]) || slices.Contains(named, word)
	})
}
