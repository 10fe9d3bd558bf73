package gate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
)

func nats(value float64) string {
	if value != 0 && value < 1e-4 {
		return strings.Replace(fmt.Sprintf("%.1e", value), "e-0", "e-", 1)
	}
	if value >= 10 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2g", value)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func pluralHas(count int, noun string) string {
	if count == 1 {
		return plural(count, noun) + " has"
	}
	return plural(count, noun) + " have"
}

func quoteFew(ids []string) string {
	if len(ids) == 1 {
		return "request " + strconv.Quote(ids[0])
	}
	return "such as request " + strconv.Quote(ids[0])
}

// list joins items as a sentence would.
func list(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func describeChange(change *compare.Change) string {
	return fmt.Sprintf("%+.1f%% (95%% interval %+.1f%% to %+.1f%%)", change.Percent, change.CI95[0], change.CI95[1])
}
