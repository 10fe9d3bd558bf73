package server

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestSegmentEndsWithTheFirstTokenThatLeavesStock(t *testing.T) {
	for name, test := range map[string]struct {
		ids     []int32
		aligned int
		merged  bool
		want    []int32
	}{
		"agrees":          {[]int32{1, 2, 3, 4}, 4, false, []int32{1, 2, 3}},
		"flips":           {[]int32{1, 9, 3}, 3, false, []int32{1, 9}},
		"merged entry":    {[]int32{1, 2, 3}, 1, true, []int32{1, record.HiddenID}},
		"dropped entries": {[]int32{1, 2, 3}, 1, false, []int32{1}},
	} {
		part, followed := &record.Response{Aligned: test.aligned, Merged: test.merged}, &record.Response{}
		for _, id := range test.ids {
			part.Append(id, -1, []int32{id}, []float32{-1})
		}
		appendSegment(followed, part, []int32{1, 2, 3})
		if !slices.Equal(followed.IDs, test.want) || !slices.Equal(followed.Decoded, []int32{0, 1, 2}[:len(test.want)]) {
			t.Errorf("%s: kept %v decoded after %v, want %v", name, followed.IDs, followed.Decoded, test.want)
		}
	}
}
