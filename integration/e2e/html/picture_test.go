package html_test

import (
	"bytes"
	"flag"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var update = flag.Bool("update", false, "take the picture docs/plan.png again")

// takePicture stores the whole page in its 256 commonest colours, which more than halves the file.
func takePicture(t *testing.T, tab *browser.Tab) {
	const width = 1120
	tab.Resize(width, 1000)
	tab.Resize(width, browser.Eval[int64](tab, `Math.ceil(document.querySelector("main").getBoundingClientRect().bottom) + 16`))
	shot, err := png.Decode(bytes.NewReader(tab.Screenshot()))
	e2e.Must(t, err)

	uses := map[color.Color]int{}
	for y := range shot.Bounds().Dy() {
		for x := range shot.Bounds().Dx() {
			uses[shot.At(x, y)]++
		}
	}
	colours := slices.SortedFunc(maps.Keys(uses), func(a, b color.Color) int { return uses[b] - uses[a] })
	picture := image.NewPaletted(shot.Bounds(), colours[:min(len(colours), 256)])
	draw.Draw(picture, picture.Rect, shot, image.Point{}, draw.Src)

	var file bytes.Buffer
	e2e.Must(t, png.Encode(&file, picture))
	e2e.Must(t, os.WriteFile(harness.Path("docs", "plan.png"), file.Bytes(), 0o644))
}
