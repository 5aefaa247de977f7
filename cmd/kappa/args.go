package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/cmd/kappa/internal/show"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
)

// completionTimeout keeps the shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

var freeText = []string{"FILE", "KEY", "VALUE", "TOPIC:PARTITION@OFFSET"}

// takes accepts the named arguments. All but those in freeText must be legal names in Kafka.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names):
			return fmt.Errorf("%q is one argument too many", args[len(names)])
		}
		for i, name := range names {
			if err := plan.CheckName(name, args[i]); err != nil && !slices.Contains(freeText, name) {
				return err
			}
		}
		return nil
	}
}

// choice is a flag that takes one of a few words.
type choice struct {
	value *string
	words []string
}

func addChoice(cmd *cobra.Command, value *string, name, usage string, words ...string) {
	cmd.Flags().Var(choice{value, words}, name, usage+": "+strings.Join(words, ", "))
	completeFlag(cmd, name, words...)
}

func (f choice) String() string { return *f.value }
func (f choice) Type() string   { return "WORD" }

func (f choice) Set(word string) error {
	if !slices.Contains(f.words, word) {
		return fmt.Errorf("give one of %s", strings.Join(f.words, ", "))
	}
	*f.value = word
	return nil
}

func completeFlag(cmd *cobra.Command, name string, words ...string) {
	// It fails only for a flag that does not exist, and then nothing would be completed anyway.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// complete offers what list finds, for the first n arguments.
func complete(n int, list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= n {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := list(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || plan.CheckName("", name) != nil
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *cli) appIDs(ctx context.Context) (ids []string, err error) {
	err = c.withAdmin(ctx, func(client *admin.Client) error {
		apps, err := client.Apps(ctx)
		for _, app := range apps {
			ids = append(ids, app.ID)
		}
		return err
	})
	return ids, err
}

func (c *cli) topicNames(ctx context.Context) (names []string, err error) {
	err = c.withKafka(ctx, func(client *kafka.Client) error {
		topics, err := client.ListTopics(ctx)
		names = show.Names(topics)
		return err
	})
	return names, err
}
