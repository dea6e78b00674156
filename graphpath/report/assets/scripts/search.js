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
  const found = rows.filter((row) => (row.squeezed ??= squeezed(row[key])).includes(wanted));
  const closeness = (row) =>
    (row[key] === query.trim()) + (row.squeezed === wanted) + row.squeezed.startsWith(wanted);
  return found.sort((a, b) => closeness(b) - closeness(a));
}

const geneNamed = (query) =>
  named(genes, "gene", query).find((row) => row.squeezed === squeezed(query));
const beyond = (name, rows) =>
  data.totals[name] > rows.length
    ? ` This page lists the first ${whole(rows.length)}; ${name}.csv has the rest.`
    : "";

// Each search returns the rows that it found, and a note where they need one.

function searchPathways(rows, query) {
  const wanted = words(query).map(respelled);
  const wordsOf = (row) => (row.words ??= words(`${row.name} ${row.pathway}`).map(respelled));
  const starts = (row, word) =>
    wordsOf(row).some((_, at, all) => all.slice(at).join("").startsWith(word));
  const byName = rows.filter((row) => wanted.every((word) => starts(row, word)));
  const gene = geneNamed(query);
  const holders = new Set(gene?.holders.map((row) => row.pathway));
  if (holders.size) {
    const found = [...new Set([...rows.filter((row) => holders.has(row.pathway)), ...byName])];
    return { found, note: `Pathways that hold ${gene.gene}, then any with that name.` };
  }
  if (byName.length) return { found: byName };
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
  return {
    found,
    note: `No pathway here has that name or id, or a measured gene of that name.${beyond("pathways", pathways)}`,
  };
}

const UNUSED =
  "was measured, but the model gave it no weight: it varied too little, or added nothing to the genes in use.";

function searchGenes(rows, query) {
  const [found, gene] = [named(rows, "gene", query), geneNamed(query)];
  if (gene?.unused) return { found: [gene, ...found], note: `${gene.gene} ${UNUSED}` };
  if (gene)
    return {
      found,
      note:
        found[0]?.gene === gene.gene ? "" : `${gene.gene} is not among this class's leading genes.`,
    };
  const others = found.length
    ? found
    : [...searchLoci(rows, query).found, ...named(genes, "gene", query)];
  if (others.length)
    return { found: others, note: found.length ? `No gene here is called just “${query}”.` : "" };
  const near = genes.filter((row) => oneSlipApart(row.squeezed, squeezed(query)));
  const reason =
    data.knowsEveryGene && data.totals.genes === data.genes.rank.length
      ? "is not in the data under that name: it was not measured, or your files use another symbol."
      : "is not listed: it was not measured, the model did not use it, or it is only in genes.csv.";
  return {
    found: near,
    note: `“${query}” ${reason}${near.length ? " These names are near it." : ""}`,
  };
}

function searchLoci(rows, query) {
  const wanted = query.trim().toLowerCase().replace(/^chr/, "");
  const place = /^(\d+|x|y)$/.test(wanted) ? [`${wanted}p`, `${wanted}q`] : [wanted];
  const holds = (row) => row.genes?.toLowerCase().split(", ").includes(wanted);
  const found = rows.filter(
    (row) => place.some((start) => row.locus?.toLowerCase().startsWith(start)) || holds(row),
  );
  return {
    found,
    note: found.length
      ? ""
      : "The model used no gain or loss at such a chromosome, arm, band or gene.",
  };
}
