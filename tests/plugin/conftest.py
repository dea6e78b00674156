import sys
import textwrap
import threading
from collections import defaultdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from graphpath import load_network
from graphpath.plugin import Context, downloads


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, after first giving any scripted replies for the path."""

    def do_GET(self):
        self.server.calls.append(self.path)
        if not self.server.script[self.path]:
            return super().do_GET()
        status, body, headers = self.server.script[self.path].pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    servers = []

    def start(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        server.calls, server.script = [], defaultdict(list)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.stop = lambda: (server.shutdown(), server.server_close())
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that downloads asked to sleep, which they do not really spend."""
    asked = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Lay out a distribution with one plugin module, first on the import path."""
    names = []

    def install(name, code):
        write(f"site/{name}.py", textwrap.dedent(code))
        write(f"site/{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
        write(f"site/{name}-1.dist-info/entry_points.txt", f"[graphpath]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path / "site")
        names.append(name)

    yield install
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def load():
    """A source's network as plain sets and dicts, with what it told."""

    def load(source, location=None, /, **options):
        context = Context({f"{source}.{name}": value for name, value in options.items()})
        network = load_network(source, location and str(location), context)
        return SimpleNamespace(
            network=network,
            context=context,
            names=dict(network.pathways.to_numpy()),
            sets=network.membership.groupby("pathway")["gene"].agg(set).to_dict(),
            edges=set(map(tuple, network.edges.to_numpy())),
            told=" ".join(note.text for note in context.notes),
        )

    return load


@pytest.fixture
def table_folder(write):
    write("table/pathways.tsv", "id\tname\n007\tFirst one\nB\t\nC\tNo genes\n")
    write("table/membership.tsv", "pathway\tgene\n007\tG1\n007\tG2\nB\tG2\nB\tG3\n")
    return write("table/edges.tsv", "source\ttarget\nB\t007\n007\tB\nC\tC\n").parent


@pytest.fixture
def kegg_folder(write):
    """Invented maps and genes in KEGG's formats."""
    maps = {"01100": "Overview", "90001": "One - two", "90002": "Second", "90003": "Third"}
    links = {
        "01100": "hsa90003",
        "90001": "hsa90001 map90002 hsa01100",
        "90002": "ko99999 mao90003",
    }
    for number in maps:
        names = links.get(number, "").split()
        entries = "".join(f'<entry name="path:{name}" type="map"/>' for name in names)
        gene = '<entry name="hsa:90003" type="gene"/>'
        write(f"kegg/get/hsa{number}/kgml", f"<pathway>{gene}{entries}</pathway>\n")
    rows = [f"hsa{number}\t{name} - Homo sapiens (human)\n" for number, name in maps.items()]
    write("kegg/list/pathway/hsa", "".join(rows))
    write(
        "kegg/list/hsa",
        "hsa:1\tCDS\t1:1..9\tAAA, OLD1; first; of all\nhsa:2\tCDS\t2\tBBB; second\n"
        "hsa:3\tCDS\t3\tCCC, AAA; third\nhsa:4\tncRNA\t4\tnameless RNA\n",
    )
    members = [("01100", 3), ("90001", 1), ("90001", 2), ("90002", 2), ("90003", 4)]
    write("kegg/link/hsa/pathway", "".join(f"path:hsa{m}\thsa:{g}\n" for m, g in members))
    brite = (
        "+D\tGENES\tKO\n#<h2>Title</h2>\n!\nA09100 Top\nB  09101 Middle\n"
        "C    80001 Kinases [BR:hsa80001]\nD      3 FORMER; third\tK1 x\n"
        "C    90001 One [PATH:hsa90001]\nD      1 AAA; first\tK2 y\n"
        "C    80002 Bacterial [BR:hsa80002]\nC    80003 Others\nD      2 BBB; second\n!\n#End\n"
    )
    return write("kegg/get/br:hsa00001", brite).parents[1]


@pytest.fixture
def reactome_folder(write):
    names = "".join(f"R-HSA-{n}\tPathway {n} \tHomo sapiens\n" for n in range(1, 5))
    write("reactome/ReactomePathways.txt", f"R-MMU-1\tPathway 1\tMus musculus\n{names}")
    pairs = "R-MMU-1\tR-MMU-2\nR-HSA-2\tR-HSA-1\nR-HSA-2\tR-HSA-3\nR-HSA-3\tR-HSA-4\n"
    write("reactome/ReactomePathwaysRelation.txt", pairs)
    sets = "One\tR-HSA-1\tA\nTwo\tR-HSA-2\tReactome Pathway\tA\tB\nThree\tR-HSA-3\tB\tfas\n"
    return write("reactome/ReactomePathways.gmt", sets).parent


@pytest.fixture
def wikipathways_file(write):
    write("wiki/wikipathways-20200110-gmt-Homo_sapiens.gmt", "Old%v%WP9%Homo sapiens\tlink\t1\n")
    write("wiki/wikipathways-20250110-gmt-Mus_musculus.gmt", "Mouse%v%WP8%Mus\tlink\t1\n")
    sets = "At 5% oxygen%v%WP1%Homo sapiens\tlink\t1\t2\nSecond%v%WP2%Homo sapiens\tlink\t2\t3\n"
    return write("wiki/wikipathways-20240110-gmt-Homo_sapiens.gmt", sets)
