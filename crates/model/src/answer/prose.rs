//! Tells from its first words that a text is a refusal, for answers that have no structure.

use std::sync::LazyLock;

use regex::Regex;

use super::Sign;

/// A longer text that opens like an error may be a log or a document.
const LONGEST_PLAIN_ERROR: usize = 4_000;
/// A refusal says what it is within this many characters.
const OPENING: usize = 140;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?x-u)^(?:
            (?i: (?:an?\ )? (?:internal\ server\ |[a-z]+\ )? error (?: : | \ occurred | \ [0-9]{3}: ) )
          | (?i: error\ (?:while\ )?[a-z]+ing\b | exception: | failed\ to\ | (?:[a-z]+\ )?failed: )
          | (?i: unable\ to\ | could\ not\ (?:open|read|connect|load|parse|fetch) )
          | Traceback\ \(most | [A-Z][A-Za-z]+(?:Error|Exception): | Errno\ [0-9] | E[A-Z]{4,}:
        )",
    )
});

/// These are matched against lower case.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?x)
          ^(?: error|failed|failure|erreur|errore|erro|fehler|fout|błąd|hata|lỗi|ошибка|错误|錯誤|エラー|오류 )
            \ ?(?: $ | [-:：!.,(\]*] | (?:in|on|at|from|with|during|al|ao|lors|beim?|при)\  )
        | ^(?: invalid|cannot|can't|could\ not|couldn't|unable|unknown|missing|no\ such
             | unauthorized|forbidden|not\ authori[sz]ed|not\ authenticated|something\ went\ wrong
             | rate.?limit(?:ed|\ exceeded|\ reached)|too\ many\ requests )(?-u:\b)
        | not[\ _]found | does\ not\ exist | doesn't\ exist | is\ required | already\ exists
        | (?:access|permission)\ denied
        | nicht\ gefunden | introuvable | n(?:o|ão)\ encontrad | не\ найден | не\ удалось
        | 失败 | 失敗 | 不存在 | 未找到 | 找不到 | 已存在 | 不能为空 | ^无法 | ^无效 | 出错 | 发生错误
        | 見つかりません | 存在しません | 찾을\ 수\ 없",
    )
});

/// What a refusal's words may stand in without being one: a quoted value, or a count.
static DATA: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r#""[^"]*"|(?:^| )'[^']*'|“[^”]*”|「[^」]*」|(?:failed|失败|失敗)[:： ]*[0-9]+(?:$|[,， 个条])"#,
    )
});

static RATE_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r#"(?x)
          (?:rate.?limit|request\ limit|quota)s?[\ _](?:[a-z0-9\ /]{0,30}\ )?(?:exceeded|reached|hit|exhausted)
        | (?:exceeded|reached|hit|over)\ [a-z0-9\ ]{0,30}(?:rate.?limit|quota)
        | rate.?limited | rate.?limit.?error | ^rate\ limit(?:$|[:.]) | throttled | slow\ down
        | too.?many.?(?:concurrent\ )?(?:requests|calls)
        | (?:server|service)\ (?:is\ )?(?:too\ )?(?:busy|overloaded)
        | (?:http|status|code)["\ :=]{1,3}429(?-u:\b) | retry.?after["\ :=]{1,3}[0-9]
        | 限流 | 频繁 | 频率(?:超|限)"#,
    )
});

pub(super) fn sign_in(said: &str) -> Option<Sign> {
    let said = said.trim_start();
    let line = after_marks(said).lines().next().unwrap_or_default();
    let opening: String = line.chars().take(OPENING).collect();
    // A document's title, such as "# Error handling", is its topic.
    if said.starts_with('#') && said.lines().count() > 3 && !opening.contains(':') {
        return None;
    }
    if ERROR.is_match(&opening) {
        return Some(match said.len() < LONGEST_PLAIN_ERROR {
            true => Sign::Error,
            false => Sign::Declined,
        });
    }
    // One cross marks a refusal in any language. Several make a checklist.
    let crosses = ['❌', '✗', '✘', '⛔', '🚫'];
    let is_crossed = said.starts_with(crosses) && said.matches(crosses).count() == 1;
    let before_data = opening.split(['{', '[']).next().unwrap_or_default();
    let lowered = before_data.to_lowercase();
    let refuses = REFUSAL.is_match(DATA.replace_all(&lowered, " _").trim_end());
    (is_crossed || refuses).then_some(Sign::Declined)
}

/// Without the few marks, such as an emoji or a bracket, that may come before a text's first word.
fn after_marks(said: &str) -> &str {
    let is_mark = |c: char| !c.is_alphanumeric() && !"_\"{".contains(c);
    (0..6).fold(said, |rest, _| rest.strip_prefix(is_mark).unwrap_or(rest))
}

/// Of a text that is known to be a refusal.
pub(super) fn names_rate_limit(said: &str) -> bool {
    let opening: String = said.chars().take(4 * OPENING).collect();
    !opening.is_empty() && RATE_LIMIT.is_match(&opening.to_lowercase())
}
