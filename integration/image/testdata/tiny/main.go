// Command tiny stands in for holdfast where a test builds for two platforms.
// It imports nothing, so that compiling it for another platform takes seconds.
package main

func main() { println("tiny") }
