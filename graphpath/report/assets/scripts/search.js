const GREEK = { α: "alpha", β: "beta", γ: "gamma", δ: "delta", κ: "kappa" };

/** Lower-case words, without accents or punctuation. */
function words(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
  return plain.replace(/[αβγδκ]/g, (letter) => GREEK[letter]).match(/[\p{L}\p{N}]+/gu) ?? [];
}
const squeezed = (text) => words(text).join("");
/** One spelling for "oestrogen" and "estrogen", "tumour" and "tumor", "signalling" and "signaling". */
const respelled = (word) => word.replace(/[ao]e/g, "e").replace(/our/g, "or").replace(/ll/g, "l");

/** Whether one letter added, dropped, changed or swapped turns one word into the other. */
function oneSlipApart(one, other) {
  if (Math.abs(one.length - other.length) > 1) return false;
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  const [a, b] = [one.slice(at), other.slice(at)];
  const swapped = a[1] + a[0] + a.slice(2);
  return a.slice(1) === b.slice(1) || a.slice(1) === b || a === b.slice(1) || swapped === b;
}

/** The rows whose `key` holds the query, whatever the case and punctuation; exact ones first. */
function named(rows, key, query) {
  const wanted = squeezed(query);
  // TCGA's barcodes grow longer from the patient to the sample to the aliquot.
  const isPart = (id) => id.startsWith("tcga") && wanted.startsWith(id);
  const found = rows.filter(
    (row) => (row.squeezed ??= squeezed(row[key])).includes(wanted) || isPart(row.squeezed),
  );
  const closeness = (row) =>
    (row[key] === query.trim()) + (row.squeezed === wanted) + row.squeezed.startsWith(wanted);
  return found.sort((a, b) => closeness(b) - closeness(a));
}

const geneNamed = (query) =>
  named(genes, "gene", query).find((row) => row.squeezed === squeezed(query));

// Each search returns the rows that it found, and a note where they need one.

function searchPathways(rows, query) {
  const wanted = words(query).map(respelled);
  const wordsOf = (row) => (row.words ??= words(`${row.name} ${row.pathway}`).map(respelled));
  const starts = (row, word) =>
    wordsOf(row).some((_, at, all) => all.slice(at).join("").startsWith(word));
  const byName = rows.filter((row) => wanted.every((word) => starts(row, word)));
  const isExact = (row) =>
    [row.name, row.pathway].some((text) => words(text).map(respelled).join("") === wanted.join(""));
  const exact = byName.filter(isExact);
  const gene = geneNamed(query);
  const holders = new Set(gene?.holders.map((row) => row.pathway));
  if (holders.size) {
    const holding = rows.filter((row) => holders.has(row.pathway));
    const found = [...new Set([...exact, ...holding, ...byName])];
    return { found, note: `Pathways that hold ${gene.gene}, then any with that name.` };
  }
  if (byName.length) return { found: [...new Set([...exact, ...byName])] };
  if (gene) return { found: [], note: `${gene.gene} is in none of these pathways.` };
  // The page shows KEGG_Cell_cycle without the name of its collection.
  const bare = query.replace(/^([A-Z]+_|(kegg|hallmark|reactome) )(?=.)/i, "");
  if (bare !== query) return searchPathways(rows, bare);
  const near = (row, word) =>
    wordsOf(row).some(
      (each) => each.includes(word) || (word.length > 3 && oneSlipApart(each, word)),
    );
  const found = rows.filter((row) => wanted.every((word) => near(row, word)));
  if (found.length) return { found, note: "Nothing has just that name. These are near it." };
  return { found, note: "No pathway here has that name or id, or a measured gene of that name." };
}

const UNUSED =
  "was measured, but the model gave it no weight: it varied too little, or added nothing to the genes in use.";

function searchGenes(rows, query) {
  const [found, gene] = [named(rows, "gene", query), geneNamed(query)];
  if (gene?.unused) return { found: [gene, ...found], note: `${gene.gene} ${UNUSED}` };
  if (gene)
    return {
      found,
      note: found[0]?.gene === gene.gene ? "" : `${gene.gene} is not listed for this class.`,
    };
  const others = found.length
    ? found
    : [...rows.filter((row) => liesIn(row.locus, placeOf(query))), ...named(genes, "gene", query)];
  if (others.length)
    return { found: others, note: found.length ? `No gene here is called just “${query}”.` : "" };
  const near = genes.filter((row) => oneSlipApart(row.squeezed, squeezed(query)));
  const reason =
    data.knowsEveryGene && !data.cut.genes
      ? "is not in the data under that name: it was not measured, or your files use another symbol."
      : "is not listed: it was not measured, the model did not use it, or it is only in genes.csv.";
  return {
    found: near,
    note: `“${query}” ${reason}${near.length ? " These names are near it." : ""}`,
  };
}

/** A query as a chromosome, arm or band: "chr5q31 loss" is "5q31". */
const placeOf = (query) => query.toLowerCase().replace(/^\s*chr(omosome)?|\b(gain|loss)\b|\s/g, "");

const liesIn = (locus, place) =>
  (/^(\d+|x|y)$/.test(place) ? [`${place}p`, `${place}q`] : [place]).some((start) =>
    locus?.toLowerCase().startsWith(start),
  );
const armOf = (band) => band.replace(/(?<=[pq])[\d.]*$/, "");

/** A band or a gene also finds its arm, since a change of the arm changes it too. */
function searchLoci(rows, query) {
  const change = query.toLowerCase().match(/\b(gain|loss)\b/)?.[0];
  const [among, place] = [rows.filter((row) => !change || row.change === change), placeOf(query)];
  const gene = geneNamed(place);
  const band = gene?.locus?.toLowerCase() || place;
  const holding = among.filter((row) => row.genes.toLowerCase().split(", ").includes(place));
  const here = among.filter((row) => liesIn(row.locus, band));
  const arm = among.filter((row) => row.locus.toLowerCase() === armOf(band));
  const found = [...new Set([...holding, ...here, ...arm])];
  const where = gene?.locus ? `${gene.gene} lies at ${gene.locus}. ` : "";
  if (holding.length || here.length) return { found, note: where };
  if (arm.length) return { found, note: `${where}No peak is listed there, but its arm is.` };
  return {
    found,
    note:
      gene?.locus || /^(\d+|x|y)([pq][\d.]*)?$/.test(place)
        ? `${where}No such gain or loss is listed.`
        : `“${query}” is no chromosome, arm or band, and no gene whose place this page knows.`,
  };
}
