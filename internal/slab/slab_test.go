package slab

import (
	"bytes"
	"testing"
)

func TestEarlierValuesSurviveLaterOnes(t *testing.T) {
	var values Values[int]
	var texts Texts
	var numbers []*int
	var strings []string
	for i := range 1000 {
		n := values.New()
		if *n != 0 {
			t.Fatalf("value %d starts as %d", i, *n)
		}
		*n = i
		numbers, strings = append(numbers, n), append(strings, texts.New(bytes.Repeat([]byte{byte(i)}, i)))
	}
	for i := range numbers {
		if *numbers[i] != i || strings[i] != string(bytes.Repeat([]byte{byte(i)}, i)) {
			t.Fatalf("entry %d was overwritten", i)
		}
	}
}
