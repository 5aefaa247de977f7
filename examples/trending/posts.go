package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kappa/kappa/processor"
)

type post = processor.Record[string, string]

var evening = time.Date(2025, time.March, 1, 18, 0, 0, 0, time.UTC)

// eveningPosts returns a post a second for an hour, the same on every run. A storm
// comes up, and then the power fails.
func eveningPosts() []post {
	talk := [][]string{
		{"#derby", "#derby", "#derby", "#dinner", "#dinner", "#traffic"},
		{"#derby", "#derby", "#derby", "#storm", "#storm", "#dinner"},
		{"#storm", "#storm", "#storm", "#storm #derby", "#derby", "#blackout"},
		{"#blackout", "#blackout", "#blackout #storm", "#storm", "#candles"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]post, 3600)
	for i := range all {
		tags := talk[i*len(talk)/len(all)]
		all[i] = post{
			Key:   fmt.Sprint("user-", random.IntN(200)),
			Value: "look at this " + tags[random.IntN(len(tags))],
			Time:  evening.Add(time.Duration(i) * time.Second),
		}
	}
	return all
}
