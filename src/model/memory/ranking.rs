//! Ranking texts against a question by the words that they share, with BM25.

/// The usual values: how soon repeating a word stops helping, and how much a text's length counts against it.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const MAX_TERMS: usize = 32;
const FILLER: &str = "a an and any are as at be by can did do does for from has have how i in is it of on or our should \
                      that the there this to was we were what when where which who why will with you";

/// Words in lower case, without their commonest English endings. `parse_header` is two.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let stem = |ending| word.strip_suffix(ending).filter(|stem: &&str| stem.len() >= 3);
        ["ies", "ied", "ing", "ed", "es", "s", "e", "y"].into_iter().find_map(stem).unwrap_or(word)
    })
}

pub struct Ranking<T> {
    wanted: Vec<String>,
    /// With the length of its text, and how often that has each wanted term.
    matches: Vec<(T, u32, Vec<u32>)>,
    texts: u32,
    total_length: f64,
}

impl<T> Ranking<T> {
    pub fn new(question: &str) -> Self {
        let question = question.to_lowercase();
        let words = || question.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let is_telling = |word: &&str| !FILLER.split_whitespace().any(|it| it == *word);
        let has_telling = words().any(|word| is_telling(&word));
        let telling = words().filter(|word| !has_telling || is_telling(word));
        let mut wanted: Vec<String> = telling.flat_map(terms).take(MAX_TERMS).map(Into::into).collect();
        wanted.sort();
        wanted.dedup();
        Self { wanted, matches: Vec::new(), texts: 0, total_length: 0.0 }
    }

    /// Only items that match are kept.
    pub fn consider(&mut self, text: &str, item: impl FnOnce() -> T) {
        let (mut length, mut counts) = (0, vec![0; self.wanted.len()]);
        for term in terms(&text.to_lowercase()) {
            length += 1;
            if let Some(at) = self.wanted.iter().position(|it| it == term) {
                counts[at] += 1;
            }
        }
        self.texts += 1;
        self.total_length += f64::from(length);
        if counts.iter().any(|&count| count > 0) {
            self.matches.push((item(), length, counts));
        }
    }

    /// The best first. Of equals, the one that was considered first.
    pub fn best(self) -> Vec<T> {
        let (texts, usual_length) = (f64::from(self.texts), self.total_length / f64::from(self.texts));
        let rarity = |term: usize| {
            let having: f64 = self.matches.iter().map(|(_, _, counts)| f64::from(counts[term].min(1))).sum();
            log2(1.0 + (texts - having + 0.5) / (having + 0.5))
        };
        let rarities: Vec<_> = (0..self.wanted.len()).map(rarity).collect();
        let score = |(item, length, counts): (T, u32, Vec<u32>)| {
            let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * f64::from(length) / usual_length);
            let parts = counts.into_iter().map(f64::from).zip(&rarities).map(|(n, rarity)| rarity * n / (n + damping));
            (parts.sum::<f64>(), item)
        };
        let mut scored: Vec<_> = self.matches.into_iter().map(score).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, item)| item).collect()
    }
}

/// Exact at powers of two and straight between them, for 1 and above. The real one would have every hook load the
/// maths library.
fn log2(number: f64) -> f64 {
    if number < 2.0 { number - 1.0 } else { 1.0 + log2(number / 2.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best<'a>(question: &str, texts: &[&'a str]) -> Vec<&'a str> {
        let mut ranking = Ranking::new(question);
        for text in texts {
            ranking.consider(text, || *text);
        }
        ranking.best()
    }

    #[test]
    fn a_rare_word_counts_for_more_than_a_common_one() {
        let texts = ["Fix the parser", "Cache the parser's tables", "Test the parser", "CACHING broke login", "Other"];
        assert_eq!(best("Why is the parser cached?", &texts)[..2], [texts[1], texts[3]]);
        assert_eq!(best("retries", &["We retry twice", "the the"]), ["We retry twice"]);
        assert_eq!(best("?", &texts), [""; 0]);
    }
}
