//! `#[activity]`.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, LitInt, LitStr, Result, meta::ParseNestedMeta, parse::Parser};

use crate::function::{Callable, Function, name_option};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function: Function = syn::parse2(item)?;
    let mut parsed = Options::default();
    syn::meta::parser(|option| parsed.add(option)).parse2(options)?;
    let name = parsed.name.unwrap_or_else(|| function.name());
    let callable = function.callable("an activity")?;
    let (visibility, ident) = (&function.visibility, &function.signature.ident);

    let mut fields = parsed.fields;
    let (start, run) = match (&function.body, parsed.external, &parsed.queue) {
        (Some(body), false, None) => {
            let mut signature = function.signature.clone();
            signature.ident = syn::Ident::new("run", ident.span());
            let attributes = &function.attributes;
            let run = quote!(#(#attributes)* #visibility #signature #body);
            (callable.starter(quote!(#ident::run)), run)
        }
        (None, true, queue) => {
            let queue = queue.as_deref().unwrap_or("default");
            fields.push(quote!(queue: ::core::option::Option::Some(#queue.into())));
            (quote!(::reprise_sdk::__private::external), quote!())
        }
        (Some(body), true, _) => {
            let message = "an outside worker runs this activity: replace its body with `;`";
            return Err(Error::new_spanned(body, message));
        }
        (_, false, _) => {
            let message = "an activity with a `queue` or without a body must be `external`";
            return Err(Error::new_spanned(ident, message));
        }
    };
    let item = export_item(&name, &fields, start, quote!(None));
    let companion = function.companion(item, run);

    function.attributes.retain(|it| it.path().is_ident("doc"));
    let docs = &function.attributes;
    let Callable {
        parameter,
        argument,
        output,
        ..
    } = callable;
    Ok(quote! {
        #(#docs)*
        #visibility fn #ident(#parameter) -> ::reprise_sdk::ActivityCall<#output> {
            ::reprise_sdk::call_activity(#name, #argument)
        }
        #companion
    })
}

/// `node` is `None`, or `Some` of what makes the activity a node's function.
pub fn export_item(
    name: &str,
    fields: &[TokenStream],
    start: TokenStream,
    node: TokenStream,
) -> TokenStream {
    quote! {
        Activity {
            name: #name,
            defaults: || ::reprise_sdk::__private::ActivityOptions {
                #(#fields,)*
                ..::reprise_sdk::__private::ActivityOptions::UNSET
            },
            start: #start,
            node: ::core::option::Option::#node,
        }
    }
}

#[derive(Default)]
pub struct Options {
    given: BTreeSet<String>,
    pub name: Option<String>,
    external: bool,
    queue: Option<String>,
    /// Fields of `ActivityOptions`.
    pub fields: Vec<TokenStream>,
}

impl Options {
    pub fn add(&mut self, option: ParseNestedMeta) -> Result<()> {
        let key = option.path.require_ident()?;
        if !self.given.insert(key.to_string()) {
            return Err(option.error(format!("`{key}` is given twice")));
        }
        if self.given.contains("local") && self.given.contains("external") {
            return Err(option.error("an activity cannot be both `local` and `external`"));
        }
        let text = || name_option(&option);
        let mut set = |value| {
            let field = quote!(#key: ::core::option::Option::Some(#value));
            self.fields.push(field);
        };
        match key.to_string().as_str() {
            "name" => self.name = Some(text()?),
            "queue" => self.queue = Some(text()?),
            "external" => self.external = true,
            "local" => set(quote!(true)),
            "attempts" => set(attempts(&option)?),
            "timeout" | "heartbeat_timeout" | "backoff" | "max_backoff" => set(millis(&option)?),
            _ => {
                return Err(option.error(
                    "unknown option; an activity takes `attempts`, `timeout`, \
                     `heartbeat_timeout`, `backoff`, `max_backoff`, `local`, `external`, \
                     `queue` and `name`",
                ));
            }
        }
        Ok(())
    }
}

fn attempts(option: &ParseNestedMeta) -> Result<TokenStream> {
    let literal: LitInt = option.value()?.parse()?;
    match literal.base10_parse::<u32>()? {
        0 => Err(Error::new_spanned(
            literal,
            "`attempts` counts the first one too, so it is at least 1; leave it out for no limit",
        )),
        attempts => Ok(quote!(#attempts)),
    }
}

fn millis(option: &ParseNestedMeta) -> Result<TokenStream> {
    let expected = r#"expected a duration in quotes, such as "500ms", "10s" or "1h 30m""#;
    let literal = option.value()?.parse::<LitStr>();
    let literal = literal.map_err(|error| Error::new(error.span(), expected))?;
    let duration = humantime::parse_duration(&literal.value())
        .map_err(|error| Error::new_spanned(&literal, format!("{expected}: {error}")))?;
    let millis = u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
    Ok(quote!(#millis))
}
