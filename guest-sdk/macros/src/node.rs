//! `#[node]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Result, parse::Parser};

use crate::{
    activity::{Options, export_item},
    function::Function,
};

const OPTIONS: [&str; 6] = [
    "attempts",
    "timeout",
    "heartbeat_timeout",
    "backoff",
    "max_backoff",
    "name",
];

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let mut parsed = Options::default();
    let parser = syn::meta::parser(|option| {
        if !OPTIONS.iter().any(|known| option.path.is_ident(known)) {
            let known = OPTIONS.join("`, `");
            return Err(option.error(format!("unknown option; a node takes `{known}`")));
        }
        parsed.add(option)
    });
    parser.parse2(options)?;

    let signature = &function.signature;
    if signature.asyncness.is_none() {
        let message = "a node must be an `async fn`";
        return Err(Error::new_spanned(signature.fn_token, message));
    }
    let (ident, unit) = (&signature.ident, quote!(()));
    let (state, config, call) = match function.argument_types("a node")?[..] {
        [] => (unit.clone(), unit, quote!(|(), ()| #ident())),
        [state] => (quote!(#state), unit, quote!(|state, ()| #ident(state))),
        [state, config] => (quote!(#state), quote!(#config), quote!(#ident)),
        [_, _, third, ..] => {
            let message = "a node takes two arguments at most: its state and its config";
            return Err(Error::new_spanned(third, message));
        }
    };
    let start =
        quote_spanned!(ident.span()=> |__json| ::reprise_sdk::__private::start_node(__json, #call));
    let node = quote!(Some(::reprise_sdk::__private::NodeFunction::of::<#state, #config>()));
    let name = parsed.name.unwrap_or_else(|| function.name());
    let item = export_item(&name, &parsed.fields, start, node);
    let companion = function.companion(item, quote!());
    Ok(quote!(#function #companion))
}
