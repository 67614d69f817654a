// Lists the visible text whose contrast with what is behind it is below 4.5.
(() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const luminance = (colour) => {
    const [r, g, b] = channels(colour).map((c) => (c / 255 <= 0.04045 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => element.matches(".sign, input[type=search]") || [...element.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim());

  const texts = [...document.body.querySelectorAll(":not(:disabled)")].filter((e) => e.checkVisibility() && hasText(e));
  if (texts.length === 0) return ["the page has no text"];
  return texts.flatMap((element) => {
    const pair = [luminance(getComputedStyle(element).color), luminance(behind(element))];
    const ratio = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
    return ratio < 4.5 ? [`${ratio.toFixed(1)} for ${element.localName}.${element.className} "${element.textContent}"`] : [];
  });
})();
