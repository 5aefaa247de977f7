package serde_test

import (
	"fmt"

	"github.com/kappa/kappa/serde"
)

func ExampleJSON() {
	type Click struct {
		URL string `json:"url"`
	}
	clicks, ctx := serde.JSON[Click](), &serde.Context{Topic: "clicks"}

	data, err := clicks.Append(ctx, nil, Click{URL: "/ads?id=7&from=mail"})
	fmt.Println(string(data), err)
	fmt.Println(clicks.Decode(ctx, data))
	// Output:
	// {"url":"/ads?id=7&from=mail"} <nil>
	// {/ads?id=7&from=mail} <nil>
}

func ExampleInt64() {
	counts, ctx := serde.Int64(), &serde.Context{Topic: "counts"}

	fmt.Println(counts.Append(ctx, nil, 258))
	fmt.Println(counts.Decode(ctx, []byte("258")))
	// Output:
	// [0 0 0 0 0 0 1 2] <nil>
	// 0 int64: got 3 bytes, want 8; use the serde that the data was written with
}
