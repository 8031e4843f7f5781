"""The published vocabularies in the pretraining data, and the test files that are excluded from it."""

from hf_lrc.data.download import RemoteFile

# Vocabulary name -> language -> file. NOTICE credits the authors.
TRAINING_VOCABULARIES = {
    "shopify": {
        "en": RemoteFile(
            "Dong1207/product-taxonomy-main/1f8953b681012124dd5aef640be8120a2b58123c/dist/en/categories.txt",
            "470dbab4304bb348291e9b5ef31bf27a5f0b189b59d7645066a16b67184a62b2",
        ),
        "de": RemoteFile(
            "Dong1207/product-taxonomy-main/1f8953b681012124dd5aef640be8120a2b58123c/dist/de/categories.txt",
            "51c48d679ac8906e97eb3fcae5717799a0d2d4cc0c7d450008887c0f977b7d03",
        ),
        "fr": RemoteFile(
            "Dong1207/product-taxonomy-main/1f8953b681012124dd5aef640be8120a2b58123c/dist/fr/categories.txt",
            "c74bcb63dfa5e142d7809a69be63b9ae414628ae6253228ea9835634223c611f",
        ),
        "es": RemoteFile(
            "Dong1207/product-taxonomy-main/1f8953b681012124dd5aef640be8120a2b58123c/dist/es/categories.txt",
            "b31eafc1122b8994d0b47bdf9dd6984561bbcdb132d75aa92454d1709e74cfd1",
        ),
        "it": RemoteFile(
            "Dong1207/product-taxonomy-main/1f8953b681012124dd5aef640be8120a2b58123c/dist/it/categories.txt",
            "9d69286bfe8e025476d2da4a296853606fb0cbf1fdabbeb94627de5fddafad0c",
        ),
    },
    "gemet": {
        "en": RemoteFile(
            "geonetwork/util-gemet/b145c8d55579738ae6315c5fb052568dc1e67173/thesauri/gemet-en.rdf",
            "00485117f5a52042eb4e825a54552fa30cbae56c94b7c68f4c88a8cdffcd3aca",
        ),
        "de": RemoteFile(
            "geonetwork/util-gemet/b145c8d55579738ae6315c5fb052568dc1e67173/thesauri/gemet-de.rdf",
            "86e71bcae02cfd38da816b084b4b0db075d4b548f3df3fea88e15f49099530b1",
        ),
        "fr": RemoteFile(
            "geonetwork/util-gemet/b145c8d55579738ae6315c5fb052568dc1e67173/thesauri/gemet-fr.rdf",
            "6f7aa7dc68a3d7621a7fc621a5b9170b4bd1f912bdab1bb8f209b9d242ce8b4c",
        ),
        "it": RemoteFile(
            "geonetwork/util-gemet/b145c8d55579738ae6315c5fb052568dc1e67173/thesauri/gemet-it.rdf",
            "b45f92e98aee2b593973d3014fb29dddd6ae44710c793bb00bfae00ea26f1178",
        ),
        "nl": RemoteFile(
            "geonetwork/util-gemet/b145c8d55579738ae6315c5fb052568dc1e67173/thesauri/gemet-nl.rdf",
            "56c3c0830e5c9088cc002414f1884c0accac2437bd43d03a4f99e263ab6e70df",
        ),
    },
    "iptc": {
        "en": RemoteFile(
            "TajaKuzman/IPTC-Media-Topic-Classification/c1a538d2929cf4ec4b116a794eab886f85c6aa59/"
            "data/IPTC-MediaTopic-NewsCodes-mappings.xlsx",
            "0c5fc3d52970adfa3c246c537d5b578af9b5ef50f68e01ee76aa54181facae88",
        ),
    },
    "envo": {
        "en": RemoteFile(
            "EnvironmentOntology/envo/b07261874c60051b6888f31397d1746e2817ecf0/envo.obo",
            "614821631d9ab47c827bb5657d894fdaa4e095deaa6a8cd22879b5090735e860",
        ),
    },
    "diseases": {
        "en": RemoteFile(
            "DiseaseOntology/HumanDiseaseOntology/9fbefd6651b79526165453395d06c8fd4bfe4247/"
            "src/ontology/subsets/NCIthesaurus.obo",
            "dfaad715d526718d55ae2e32fa2af0626d98a0f1824886d586dc148980546f7c",
        ),
    },
    "symptoms": {
        "en": RemoteFile(
            "DiseaseOntology/SymptomOntology/7a295d9856d8ce1af613e5b53b6af84940260605/src/ontology/symp.obo",
            "09ac08ff1595e671826c6a4b8a5141f4609bea7f71e8393a1fea997bceabcc2b",
        ),
    },
    "plants": {
        "en": RemoteFile(
            "Planteome/plant-ontology/94750e01c897da6955c2fef97379f4d99cb333a8/po.obo",
            "d90949737a9925bdb775ba7dd4a9521cb63ca4acd40211e4c7661655f379f4c9",
        ),
    },
    "physh": {
        "en": RemoteFile(
            "physh-org/PhySH/1f46b8a0432a2748d27b38c9f440684305c94d3d/physh_skos_compat.ttl",
            "829c0d377b6890146c89dd40bc07e94a9f9db1cb9e23892db40ac5337b4c6bc3",
        ),
    },
    "d3fend": {
        "en": RemoteFile(
            "d3fend/d3fend-ontology/9ffd035832d60254030cdfb215a72b6619cebd3b/src/ontology/d3fend-protege.ttl",
            "8858c45a9554989d3e9a3013dd438445e6c7a4298d3eb0c9d6b21a9b666ef389",
        ),
    },
}

# For each taxonomy of the `place` benchmark: the file of test terms, and the file of their parents.
PLACEMENT_TEST_FILES = [
    (
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/environment/environment_eval.terms",
            "3c01d77ed6875921179d4f9dfe3b380281a69443dd0f9780099febb73727783e",
        ),
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/environment/environment_eval.gt",
            "2295e0bcf8c10513434f08ac2eb8c688d82783fa31cb4152e42a92bb2191fc56",
        ),
    ),
    (
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/science/science_eval.terms",
            "6d47817a9732cc3eff50602149362b49f00c0aa3db40be8ea742ac8caa5d0926",
        ),
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/science/science_eval.gt",
            "c3c3ca37ebd7385ffa6c9b939c9d5616ae1146b0a52a2d5bca751d4446abd94a",
        ),
    ),
    (
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/food/food_eval.terms",
            "3cdddad059137b5af7b60f41fb4d9eb84a822dda550a56a7527987bf23964cbc",
        ),
        RemoteFile(
            "sahilmishra0012/QuanTaxo/321b80ab3193f35a7f2a161ff606e7d03e68ae2a/data/food/food_eval.gt",
            "61d000e2aef6d615e844d5edb39f67bb81182bc6009521a72a5621b8e49fbca2",
        ),
    ),
]
