package locate

import "testing"

func TestAPeriodNeedsFewRemaindersAndSeveralLengthsThatPass(t *testing.T) {
	for name, c := range map[string]struct {
		struck, spared []int
		want           int
	}{
		"one remainder":  {[]int{35, 51, 67, 99, 163}, []int{36, 37, 38, 39, 43, 64}, 16},
		"half of a tile": {[]int{256, 257, 258, 259, 260, 264, 272, 320, 384, 512}, []int{288}, 0},
		"a band":         {[]int{130, 131, 132, 133, 134, 138, 146, 162}, []int{192, 194, 258}, 0},
	} {
		if got, _ := periodOf(c.struck, c.spared, len(c.spared)); got != c.want {
			t.Errorf("%s: got a period of %d", name, got)
		}
	}
}
