package wire

import (
	"bytes"
	"context"
	"fmt"
	"math"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"

	"github.com/inferpair/inferpair/capture/record"
)

// Counters returns those of record's counters that the server has, each summed over its labels.
func (c *Client) Counters(ctx context.Context) (map[string]float64, error) {
	families, err := c.metrics(ctx)
	if err != nil {
		return nil, err
	}
	counters := map[string]float64{}
	for theirs, ours := range c.dialect.counters {
		for _, metric := range families[theirs].GetMetric() {
			// A metric has one of these types, and the other two read as 0.
			value := metric.GetCounter().GetValue() + metric.GetUntyped().GetValue() + metric.GetGauge().GetValue()
			if !math.IsNaN(value) && !math.IsInf(value, 0) {
				counters[ours] += value
			}
		}
	}
	return counters, nil
}

func (c *Client) metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	route := c.dialect.metricsRoute
	if route == "" {
		return nil, fmt.Errorf("a server of the %s dialect has no metrics", c.dialect.name)
	}
	text, failure := c.fetch(ctx, route, nil, maxAnswerBytes)
	if failure != nil {
		return nil, failure
	}
	parser := expfmt.NewTextParser(prometheus.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, c.failure(record.FailureProtocol, "%s%s is not Prometheus text: %s", c.URL(), route,
			c.quote(err.Error()))
	}
	return families, nil
}
