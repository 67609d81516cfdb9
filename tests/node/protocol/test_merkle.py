from hypothesis import given
from hypothesis import strategies as st

from voxseal_node.protocol import merkle

# The eight-leaf tree that Certificate Transparency's reference implementations of RFC 6962 publish.
LEAVES = [
    bytes.fromhex(leaf)
    for leaf in ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", bytes(range(96, 112)).hex()]
]
ROOTS = [
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
INCLUSION_OF_5_IN_8 = [
    "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b",
    "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0",
    ROOTS[4],
]
CONSISTENCY_OF_6_WITH_8 = [
    "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a",
    *INCLUSION_OF_5_IN_8[1:],
]
CONSISTENCY_OF_2_WITH_5 = [
    "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e",
    INCLUSION_OF_5_IN_8[0],
]


def hashes(leaves, spans):
    subtrees = merkle.extend(0, {}, leaves)
    return [merkle.span_hash(span, subtrees) for span in spans]


def test_roots_and_proofs_match_the_published_vectors():
    def in_hex(spans):
        return [value.hex() for value in hashes(LEAVES, spans)]

    assert in_hex([(0, size) for size in range(9)]) == ROOTS
    assert in_hex(merkle.inclusion_path(5, 8)) == INCLUSION_OF_5_IN_8
    assert in_hex(merkle.consistency_path(6, 8)) == CONSISTENCY_OF_6_WITH_8
    assert in_hex(merkle.consistency_path(2, 5)) == CONSISTENCY_OF_2_WITH_5


@st.composite
def trees(draw):
    size = draw(st.integers(1, 70))
    return [bytes([index]) for index in range(size)], draw(st.integers(0, size - 1))


def spoiled(proof):
    yield [*proof, bytes(32)]
    for index in range(len(proof)):
        yield proof[:index] + proof[index + 1 :]
        yield [*proof[:index], bytes(32), *proof[index + 1 :]]


@given(trees())
def test_an_inclusion_proof_holds_only_for_its_own_leaf_place_and_root(tree):
    leaves, index = tree
    size = len(leaves)
    root, *proof = hashes(leaves, [(0, size), *merkle.inclusion_path(index, size)])
    assert merkle.proves_inclusion(leaves[index], index, size, root, proof)
    assert not merkle.proves_inclusion(b"another", index, size, root, proof)
    assert not merkle.proves_inclusion(leaves[index], index + 1, size, root, proof)
    assert not any(merkle.proves_inclusion(leaves[index], index, size, root, bad) for bad in spoiled(proof))


@given(trees())
def test_a_consistency_proof_holds_only_for_a_true_prefix(tree):
    leaves, last = tree
    old, size = last + 1, len(leaves)
    old_root, root, *proof = hashes(leaves, [(0, old), (0, size), *merkle.consistency_path(old, size)])
    (forked,) = hashes([b"rewritten", *leaves[1:]], [(0, old)])
    assert merkle.proves_consistency(old, old_root, size, root, proof)
    assert not merkle.proves_consistency(old, forked, size, root, proof)
    assert not any(merkle.proves_consistency(old, old_root, size, root, bad) for bad in spoiled(proof))


@given(trees())
def test_appending_in_two_batches_builds_the_same_tree(tree):
    leaves, cut = tree
    first = merkle.extend(0, {}, leaves[:cut])
    edge = {span: first[span] for span in merkle.perfect_parts((0, cut))}
    assert first | merkle.extend(cut, edge, leaves[cut:]) == merkle.extend(0, {}, leaves)
