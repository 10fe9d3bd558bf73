package workload

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// parseSampling is nil for a greedy request.
func parseSampling(value []byte) (*record.Sampling, error) {
	if value == nil {
		return nil, nil
	}
	fields, err := parseObject(value)
	if err != nil {
		return nil, err
	}
	sampling := record.Sampling{TopP: 1}
	for _, f := range fields {
		// Data frames write a whole number as 3.0. It is read from its digits, since a float cannot hold every seed.
		text := scalar(f.value)
		digits, want := strings.TrimSuffix(text, ".0"), "a number such as 0.8"
		switch strings.ToLower(f.name) {
		case "temperature":
			sampling.Temperature, err = strconv.ParseFloat(text, 64)
		case "top_p":
			sampling.TopP, err = strconv.ParseFloat(text, 64)
		case "min_p":
			sampling.MinP, err = strconv.ParseFloat(text, 64)
		case "top_k":
			sampling.TopK, err = strconv.Atoi(digits)
			want = "a whole number in plain digits"
		case "seed":
			sampling.Seed, err = strconv.ParseInt(digits, 10, 64)
			want = "a whole number in plain digits, below 2^63"
		default:
			return nil, fmt.Errorf("want an object with only the numbers temperature, top_p, top_k, min_p and seed, "+
				`found %.40q: put other settings in "extra"`, f.name)
		}
		sum := sampling.Temperature + sampling.TopP + sampling.MinP
		if err != nil || math.IsNaN(sum) || math.IsInf(sum, 0) {
			return nil, fmt.Errorf("%s: want %s, found %s", f.name, want, excerpt(f.value))
		}
	}
	switch {
	case sampling.Temperature <= 0:
		return nil, errors.New("want a temperature above 0; leave sampling out for a greedy request")
	case sampling.TopP <= 0 || sampling.TopP > 1:
		return nil, fmt.Errorf("want a top_p above 0 and up to 1, found %v", sampling.TopP)
	case sampling.TopK < -1 || sampling.MinP < 0 || sampling.MinP > 1:
		return nil, errors.New("want a top_k of 0 or more, and a min_p from 0 to 1")
	case sampling.Seed < 0:
		return nil, errors.New("want a seed of 0 or more, since servers take a negative one to mean random")
	}
	sampling.TopK = max(sampling.TopK, 0) // vLLM writes no limit as -1
	return &sampling, nil
}
