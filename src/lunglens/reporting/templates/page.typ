// Everything shown comes in as JSON strings, which Typst never reads as markup.
#let it = json(bytes(sys.inputs.page))
#let (width, height, margin, foot) = (210mm, 297mm, 15mm, 20mm)

#set document(title: it.title, author: "LungLens")
#set text(font: "Libertinus Serif", lang: it.language, hyphenate: false, ligatures: false)
#set par(leading: 0.5em, spacing: 0.65em)
#set page(
  width: width,
  height: height,
  margin: (rest: margin, bottom: foot),
  footer-descent: 15%,
  foreground: if it.watermark != "" {
    rotate(-40deg, text(80pt, weight: "bold", fill: luma(0).transparentize(75%), it.watermark))
  },
  footer: context {
    set text(7.5pt)
    line(length: 100%, stroke: 0.4pt)
    it.footer.join(" ")
    let pages = counter(page).final().first()
    if pages > 1 [#h(1fr) #it.details.slice(0, calc.min(2, it.details.len())).map(pair => pair.last()).join(", ")
      *#counter(page).display() / #pages*]
  },
)
// A long unbroken word, such as a file name, must wrap instead of running off the page.
#show regex("[^\s\u{200b}]{28,}"): word => word.text.clusters().chunks(12).map(array.join).join(sym.zws)

#let picture(it) = {
  // An image cannot be handed in as bytes, but an SVG that wraps it can, so the film never touches the disk.
  let size = "width='" + str(it.width) + "' height='" + str(it.height) + "'"
  let svg = "<svg xmlns='http://www.w3.org/2000/svg' " + size + "><image " + size + " href='" + it.address + "'/></svg>"
  let scale = 72mm / calc.max(it.width, it.height)
  align(center, image(bytes(svg), format: "svg", width: it.width * scale, alt: it.caption))
  text(0.82em, it.caption)
}

#let summary = {
  grid(
    columns: (auto, 1fr), column-gutter: 0.9em, row-gutter: 0.5em,
    ..it.details.map(((label, value)) => (strong(label), value)).flatten(),
  )
  block(width: 100%, stroke: 1.4pt, inset: 0.65em, above: 1em, below: 1em, {
    text(1.15em, weight: "bold", it.headline)
    if it.alert != "" { parbreak(); it.alert }
  })
  if it.table.len() > 0 {
    table(
      columns: (1fr,) + (auto,) * (it.table.first().len() - 1),
      inset: (x: 0.4em, y: 0.35em),
      stroke: (x, y) => (bottom: if y == 0 { 0.7pt } else { 0.25pt }),
      table.header(..it.table.first().map(strong)),
      ..it.table.slice(1).flatten(),
    )
  }
}

#let body(size) = {
  set text(size)
  show heading: set text(size * 1.12)
  show heading: set block(above: size * 1.1, below: size * 0.55)
  grid(
    columns: (auto, 1fr), column-gutter: 2em, align: (left + bottom, right + bottom),
    text(16pt, weight: "bold", it.title), strong(it.status),
  )
  line(length: 100%, stroke: 1pt)
  if it.picture == none { summary } else {
    grid(columns: (1fr, 72mm), column-gutter: 5mm, summary, picture(it.picture))
  }
  for section in it.sections {
    heading(section.title)
    for paragraph in section.text.split("\n") { par(paragraph) }
  }
  block(above: 1.6em, breakable: false, if it.signed != "" { strong(it.signed) } else {
    [#it.blank_signature: #box(width: 85mm, height: 1.2em, stroke: (bottom: 0.5pt))]
  })
  if it.small_print != "" { block(above: 1em, text(7.5pt, it.small_print)) }
}

#context {
  let fits(size) = measure(body(size), width: width - 2 * margin).height <= height - margin - foot
  let size = (10.5pt, 9.5pt, 8.5pt, 7.8pt).find(fits)
  body(if size == none { 9.5pt } else { size })
}
