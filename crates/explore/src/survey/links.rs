//! A link that merely worked may name nothing. One that does is refused with a made-up value.

use mcprove_state::{
    map::{Fill, Recipe},
    marker,
    name::Name,
};

use super::Survey;
use crate::{Stop, operation::Parameter};

impl Survey<'_> {
    /// Puts a new text in place of each doubtful link that takes one. `key` is what the call is aimed by.
    pub(super) async fn without_false_links(
        &mut self,
        mut recipe: Recipe,
        key: &str,
    ) -> Result<Recipe, Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation);
        let doubtful = recipe.links().filter_map(|(pointer, from, _)| {
            let parameter = operation
                .parameter(pointer)
                .filter(|it| it.is_text() && pointer != key)?;
            Some((
                pointer.to_owned(),
                self.text_in_place_of(&recipe, parameter, from)?,
            ))
        });
        for (pointer, fill) in Vec::from_iter(doubtful) {
            let with_new_text = recipe.with(&pointer, fill);
            if self.tracker.walk.accepts(&with_new_text).await? {
                recipe = with_new_text;
                let own = &mut self
                    .tracker
                    .walk
                    .explorer
                    .operation_mut(&recipe.operation)
                    .recipe;
                own.iter_mut()
                    .for_each(|it| *it = it.with(&pointer, recipe.arguments[&pointer].clone()));
            }
        }
        Ok(recipe)
    }

    /// To take a made-up value may be the very fault, so a link that is named after its source is not in doubt.
    fn text_in_place_of(&self, recipe: &Recipe, parameter: &Parameter, from: &str) -> Option<Fill> {
        let mut kinds = self.tracker.map.kinds.iter();
        let kind = kinds.find(|it| it.maker().title() == from);
        let field = kind.and_then(|it| {
            it.maker()
                .fields
                .iter()
                .find(|it| it.name == parameter.label)
        });
        if let Some((kind, field)) = kind.zip(field) {
            // It only shares its name with a plain field of another kind.
            let is_plain = matches!(field.fill, Fill::Text(_)) && !kind.is_key(&field.name);
            if is_plain {
                return Some(field.fill.clone());
            }
        }
        let source = self.tracker.walk.operation(from);
        let said = parameter.name.and(&Name::of(&parameter.description));
        let is_named_after_it =
            parameter.name.shares_a_noun_with(&source.name) || said.holds("id") || field.is_some();
        let is_second = recipe.taken_from(from).count() > 1;

        let is_doubtful =
            !is_named_after_it && !parameter.name.is_path() && (is_second || source.is_quiet);
        is_doubtful.then(|| Fill::Text(marker::PLACE.to_owned()))
    }
}
