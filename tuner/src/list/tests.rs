use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let options = Options::new();
    let mut list = List::new(&options);
    list.add_bytes("list", bytes.as_ref())?;
    Ok(list.finish().iter().map(|entry| entry.problem.to_string()).collect())
}

const CLEAN: [&str; 2] = ["c2c:f32:256x128:batch=4:out", "r2c:f64:1048576:batch=1:in"];

#[test]
fn untidy_lists_give_the_clean_result() {
    for text in [
        "kind,precision,lengths,batch,placement\nc2c,f32,256x128,4,out\nr2c,f64,1.048576E+06,1,in",
        "Our lengths;;\r\n;;\r\n Batch ; LENGTHS ;Kind;Precision;Placement;Who\r\n4;256 × 128;C2C;single;;\"a\r\nb\"\r\n;2^20;R2C;Double;In-Place;#1\r\n",
        "Lengths\n\nshape\tbatch\tkind\tprecision\tplacement\n128X256\t4.0\n# a \"comment\n1_048_576\t\tr2c\tdp\tip # big\n",
        "lengths  batch  kind  precision  placement\n256x128      4  c2c  f32  out\n2**20        1  r2c  f64  in\n",
        "# two\nC2C:f32:256 x 128:batch = 4 # small\n\n\"r2c:f64:1048576:in\",,\n",
        "complex_forward_len_128_256_single_op_batch_4\nToken: real_forward_len_1048576_double_ip_batch_1",
        "group,problem\na,c2c:f32:256x128:batch=4\ngroup,problem\nb,r2c:f64:1048576:in\n",
    ] {
        assert_eq!(read(text).unwrap(), CLEAN, "{text}");
    }
}

#[test]
fn tokens_are_slowest_first_strides_too() {
    let token = "complex_inverse_len_20_30_double_op_batch_2_istride_80_2_CP_ostride_30_1_CI_idist_1700_odist_600_ioffset_1_2_ooffset_0_0";
    let expected = "c2c:f64:30x20:batch=2:out:inverse:itype=CP:istride=2x80:idist=1700:ioffset=1/2";
    assert_eq!(read(token).unwrap(), [expected]);
}

#[test]
fn what_is_ambiguous_gets_the_line_and_the_cause() {
    for (text, line, cause) in [
        ("256\n65,536\n", 2, "thousands"),
        ("65 536\n", 1, "thousands"),
        ("lengths\n\n8\n\n\n65,536\n", 6, "thousands"),
        ("lengths,batch\n1,024\n", 2, "thousands"),
        ("lengths,batch\n\"65,536\",2\n", 2, "thousands"),
        ("lengths;batch\r\n8;1\r\n1.024;1\r\n", 3, "thousands"),
        ("lengths,batch,,\n65,536,2,\n", 2, "thousands"),
        ("lengths,batch\n1.05E+06,1\n", 2, "whole number"),
        ("lengths,note\n8,\"open\n16,\n", 2, "quotation"),
        ("title\nlengths,batch,Batch\n8,1,2\n", 2, "two `batch`"),
        ("lengths,batch\n,4\n", 2, "empty"),
        ("size,batch\n8,4\n", 1, "`lengths` column"),
        ("2^64\n", 1, "overflow"),
        ("lengths,batch\n8,#VALUE!\n", 2, "batch"),
        ("lengths,batch\n8,1\n#N/A,2\n", 3, "lengths"),
        ("8\n#REF!\n", 2, "#REF!"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("line {line}:")) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn options_fill_in_what_a_row_leaves_open() {
    let options =
        vec![("precision", vec!["f32".into(), "f64".into()]), ("batch", vec!["3".into()])];
    let mut list = List::new(&options);
    list.add_bytes("list", b"group,lengths,precision\na,8,\nb,16,f64").unwrap();
    let entries: Vec<_> = list
        .finish()
        .into_iter()
        .map(|entry| format!("{} {}", entry.group.unwrap(), entry.problem))
        .collect();
    assert_eq!(
        entries,
        ["a c2c:f32:8:batch=3:out", "a c2c:f64:8:batch=3:out", "b c2c:f64:16:batch=3:out"]
    );
}

#[test]
fn every_row_of_the_benchmark_lists_is_legal() {
    for name in ["layouts", "suite", "workloads"] {
        let text = std::fs::read_to_string(format!(
            "{}/../benches/{name}.csv",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        assert_eq!(read(&text).unwrap().len(), text.lines().count() - 1);
    }
}

fn encode(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        4 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => WINDOWS_1252.encode(text).0.into(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_way_a_table_is_saved_changes_nothing(
        rows in prop::collection::vec((1..5000u64, 1..5000u64, 1..5000u64), 1..5),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        delimiter in " ?[,;\t] ?",
        times in " ?[xX×] ?",
        ending in "(\n|\r\n|\r)(\n|# é, \"\n|,,\n)?",
        title in "(Sizes for Zoë\n)?",
        encoding in 0..6usize,
    ) {
        let line = |cells: [String; 3]| {
            order.iter().map(|index| cells[*index].clone()).collect::<Vec<_>>().join(&delimiter) + &ending
        };
        let mut text = title + &line(["LENGTHS", "Batch", "precision"].map(String::from));
        let mut expected = Vec::new();
        for (x, y, batch) in rows {
            text += &line([format!("{x}{times}{y}"), batch.to_string(), "Double".into()]);
            expected.push(format!("c2c:f64:{x}x{y}:batch={batch}:out"));
        }
        prop_assert_eq!(read(encode(&text, encoding)), Ok(expected));
    }

    #[test]
    fn junk_gives_problems_or_bad_input(
        text in "(lengths,batch\n|problem;scale\n|complex_forward_len_)?([0-9x^,;_:\"#é \n]|c2c:f32:|single_op){0,30}",
        bytes in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        for outcome in [read(&text), read(&bytes)] {
            prop_assert!(matches!(outcome, Ok(_) | Err(Failure::BadInput(_))));
        }
    }

    #[test]
    fn recipes_that_parse_print_as_text_that_parses_the_same(
        text in "(STOCKHAM|L1D_CC|_|2d_rc)(\\((split=[0-9]{1,3}|radices=[0-9x/]{1,5}|pad|fuse=next|threads=-?[0-9]| ){0,4}\\)?)?(\\[(_|STOCKHAM|,|\\[|\\]){0,5})?",
    ) {
        if let Ok(recipe) = text.parse::<fftune::Recipe>() {
            prop_assert_eq!(recipe.to_string().parse(), Ok(recipe));
        }
    }
}
