package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// sentTooLate follows a finding that inferpair itself may have caused.
const sentTooLate = "But inferpair sent requests too late. Give it a core of its own."

// requestsShed objects to a patched server that loses clearly more requests to the traffic than stock does.
func requestsShed(s subject) []ruling {
	stock, patched := s.cell.Stock, s.cell.Patched
	if !wasShed(patched) || trafficOf(stock).PatienceS == 0 || allowsErrors(s, 0) || s.result.Design.NotJudged != "" {
		return nil
	}
	lost, sent := patched.Traffic.Shed, *patched.Requests
	chance := func(lost, sent int) float64 { return s.chanceOfMore(lost, sent, stock.Traffic.Shed, *stock.Requests) }
	text := fmt.Sprintf("the patched server was overloaded and stock was not: %s.", howOverloaded(patched))
	if !keepsUp(stock) {
		// Where stock is near its limit too, chance decides which of them loses a few.
		if chance(lost, sent) >= threshold.Chance ||
			float64(lost**stock.Requests) <= threshold.MoreShed*float64(stock.Traffic.Shed*sent) {
			return nil
		}
		text = fmt.Sprintf("the patched server lost more requests than stock: %s, against %d of %d.",
			howOverloaded(patched), stock.Traffic.Shed, *stock.Requests)
		// One stall of the machine then loses many in a row, so the other runs must show it too.
		if runs := patched.Traffic.ShedByRun; len(runs) > 1 {
			lost, sent = lost-slices.Max(runs), sent-sent/len(runs)
		}
	}
	shed := ruling{topic: overloadGate, status: result.Fail}
	if patched.Traffic.FellBehind {
		shed.status, text = result.Inconclusive, text+" "+sentTooLate
	} else if why := s.unproven(); why != "" {
		shed.status, shed.wantsRuns, shed.needsRuns = result.Inconclusive, true, true
		text += " But " + why + ". " + proveInTurns
	} else if chance(lost, sent) >= threshold.Chance {
		shed.status, shed.wantsRuns, shed.needsRuns = result.Inconclusive, true, true
		text += " So few may be chance; more runs would show whether they are."
	}
	shed.why = remark(text)
	return []ruling{shed}
}

func trafficOf(setting *result.Setting) *result.Traffic {
	if setting == nil || setting.Traffic == nil || setting.Requests == nil {
		return &result.Traffic{}
	}
	return setting.Traffic
}

func wasShed(setting *result.Setting) bool { return trafficOf(setting).Shed > 0 }

func keepsUp(setting *result.Setting) bool {
	traffic := trafficOf(setting)
	return traffic.PatienceS > 0 && !traffic.Overloaded &&
		(setting.TTFTS == nil || *setting.TTFTS.Max < threshold.ComfortableWait*traffic.PatienceS)
}

func howOverloaded(setting *result.Setting) string {
	if traffic := setting.Traffic; traffic.Shed == 0 {
		return fmt.Sprintf("its queue kept growing, by %.2g s of work each second", *traffic.QueueGrowth)
	}
	return fmt.Sprintf("%d of its %d requests were turned away, or given up after %v s without a token",
		setting.Traffic.Shed, *setting.Requests, setting.Traffic.PatienceS)
}

// obstacleTo says why a limit on latency is not decided by what its figures show in an open loop, or is empty.
func obstacleTo(s subject, limit Limit, status result.Status) string {
	if !s.cell.OpenLoop || limit.metric == "" || limit.metric == result.MetricThroughput {
		return ""
	}
	stock, patched := trafficOf(s.cell.Stock), trafficOf(s.cell.Patched)
	countsShed := limit.gate == minSLOAttainment
	againstStock, typical := !limit.absolute && !countsShed, s.cell.Patched.E2ES
	switch {
	case status == result.Pass && againstStock && stock.FellBehind, status == result.Fail && patched.FellBehind:
		return "inferpair sent requests too late, so it may have added to any of these times. " +
			"Give it a core of its own."
	case status == result.Pass && !countsShed && patched.Shed > 0, status == result.Fail && againstStock && stock.Shed > 0:
		return "it leaves out the requests that were lost to overload. " +
			"Confine the limit to a lower rate with @, or use --min-slo-attainment, which counts them."
	case status != result.Pass || againstStock || s.cell.Rate == 0:
	case patched.QueueGrowth != nil:
		return "the queue was still growing, so longer traffic would be served worse. Raise --duration to see how."
	case typical != nil && patched.DurationS < threshold.SteadyAnswers**typical.P50:
		return fmt.Sprintf("requests arrived for only %.2g s, and an answer takes %.2g s, so the load never built up. "+
			"Raise --duration.", patched.DurationS, *typical.P50)
	}
	return ""
}

// overloads says where a server did not keep up with the traffic, in a sentence for each level and, where that was
// the patched one, in a few words for the headline.
func overloads(whole subject) (headlines, accounts []string) {
	var both, patchedAlone []*result.Cell
	for _, cell := range whole.result.Cells {
		var sides []string
		stock, patched := trafficOf(cell.Stock).Overloaded, trafficOf(cell.Patched).Overloaded
		if stock {
			sides = append(sides, "stock was overloaded ("+howOverloaded(cell.Stock)+")")
		}
		if patched && requestsShed(whole.at(cell)) == nil { // which would say the same
			sides = append(sides, "the patched server was overloaded ("+howOverloaded(cell.Patched)+")")
		}
		if len(sides) > 0 {
			accounts = append(accounts, "At "+cell.Name()+", "+prose.List(sides)+".")
		}
		if patched && stock {
			both = append(both, cell)
		} else if patched {
			patchedAlone = append(patchedAlone, cell)
		}
	}
	if len(patchedAlone) > 0 {
		headlines = append(headlines, "the patched server was overloaded at "+result.Names(patchedAlone))
	}
	if len(both) > 0 {
		headlines = append(headlines, "both servers were overloaded at "+result.Names(both))
	}
	return headlines, accounts
}
