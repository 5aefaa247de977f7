package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestTheStory(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	brokers := kafkatest.Brokers(t)
	var out strings.Builder
	require.Zero(t, command.Run(ctx, []string{"-brokers", strings.Join(brokers, ",")}, &out, t.Output()), out.String())

	id := regexp.MustCompile(`kappa-shop-\w+`).FindString(out.String())
	steps := strings.Split(regexp.MustCompile(` +`).ReplaceAllString(strings.ReplaceAll(out.String(), id, "ID"), " "), "\n\n")
	require.Len(t, steps, 6)
	assert.Contains(t, steps[0], "bakery 770\n bookshop 6650\n florist 6500\n grocer 2105")
	assert.Contains(t, steps[2], "int64\n bookshop 7640 2840\n florist 6500 3500\n 2 keys the same, 2 changed")
	assert.Contains(t, steps[4], "execute\n deleted ID-ID-receipts-forward\n deleted ID-takings-changelog\n deleted ID-set-aside\n deleted ID-control")
	assert.Contains(t, steps[5], "bakery 1370\n bookshop 2840\n florist 3500\n grocer 1275")

	groups, err := kafkatest.Admin(t, brokers).ListGroups(ctx)
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(groups.Groups(), " "), id)
}
