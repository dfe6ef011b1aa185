//! The function under an attribute: what all the attributes check and generate alike.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Error, FnArg, LitStr, Result, ReturnType, Signature, Token, Type, Visibility,
    ext::IdentExt,
    meta::ParseNestedMeta,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    /// `None` for a declaration that ends in a semicolon.
    pub body: Option<syn::Block>,
}

/// The pieces with which a workflow or an activity is called and started.
pub struct Callable {
    /// `input: T`, or nothing.
    pub parameter: TokenStream,
    /// A reference to that input, or to `()`.
    pub argument: TokenStream,
    /// The type of a successful result.
    pub output: TokenStream,
    /// The type of the input, if there is one.
    pub input: Option<Type>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse().map_err(|error| {
                Error::new(error.span(), "this attribute belongs on a function")
            })?,
            body: match input.parse::<Option<Token![;]>>()? {
                Some(_) => None,
                None => Some(input.parse()?),
            },
        })
    }
}

impl Function {
    pub fn name(&self) -> String {
        self.signature.ident.unraw().to_string()
    }

    /// Refuses a declaration that ends in a semicolon.
    pub fn require_body(&self, kind: &str) -> Result<()> {
        let missing = || Error::new_spanned(&self.signature, format!("{kind} needs a body"));
        self.body.as_ref().map(drop).ok_or_else(missing)
    }

    /// The types of the arguments. `kind` is "a workflow", "an activity" or "a query".
    pub fn argument_types(&self, kind: &str) -> Result<Vec<&Type>> {
        let signature = &self.signature;
        let generic = |at: &dyn ToTokens| {
            let message = format!("{kind} cannot be generic: the host calls it by name");
            Error::new_spanned(at, message)
        };
        if !signature.generics.params.is_empty() {
            return Err(generic(&signature.generics));
        }
        let types = signature.inputs.iter().map(|input| match input {
            FnArg::Typed(argument) if matches!(*argument.ty, Type::ImplTrait(_)) => {
                Err(generic(&argument.ty))
            }
            FnArg::Typed(argument) => Ok(&*argument.ty),
            FnArg::Receiver(_) => {
                let message = format!("{kind} is a free function: it cannot take `self`");
                Err(Error::new_spanned(input, message))
            }
        });
        types.collect()
    }

    /// Checks that this can be a workflow or an activity.
    pub fn callable(&self, kind: &str) -> Result<Callable> {
        let signature = &self.signature;
        let refuse =
            |at: &dyn ToTokens, rule| Err(Error::new_spanned(at, format!("{kind} {rule}")));
        if signature.asyncness.is_none() {
            return refuse(&signature.fn_token, "must be an `async fn`");
        }
        let ReturnType::Type(_, returned) = &signature.output else {
            return refuse(
                &signature.ident,
                "must return a `Result`, such as `Result<()>`",
            );
        };
        let types = self.argument_types(kind)?;
        let (parameter, argument) = match types[..] {
            [] => (quote!(), quote!(&())),
            [input @ Type::Reference(_)] => {
                return refuse(
                    input,
                    "owns its input: take `String` or `T`, not a reference",
                );
            }
            [input] => (quote!(input: #input), quote!(&input)),
            [_, second, ..] => {
                return refuse(
                    second,
                    "takes one argument at most: use a struct or a tuple",
                );
            }
        };
        Ok(Callable {
            input: types.first().copied().cloned(),
            parameter,
            argument,
            output: quote_spanned! {returned.span()=>
                <#returned as ::reprise_sdk::__private::Returns>::Ok
            },
        })
    }

    /// The struct that shares the function's name, with its `item` and its `methods`.
    pub fn companion(&self, item: TokenStream, methods: TokenStream) -> TokenStream {
        let (visibility, name) = (&self.visibility, &self.signature.ident);
        quote! {
            #[doc(hidden)]
            #[allow(non_camel_case_types)]
            #visibility struct #name {}

            impl #name {
                #methods
            }

            impl ::reprise_sdk::__private::Export for #name {
                const ITEM: ::reprise_sdk::__private::Item = ::reprise_sdk::__private::Item::#item;
            }
        }
    }
}

/// The value of an option that is a name. The host would refuse a bad one only at deployment.
pub fn name_option(option: &ParseNestedMeta) -> Result<String> {
    let literal: LitStr = option.value()?.parse()?;
    let name = literal.value();
    if !(1..=255).contains(&name.len()) || name.contains(char::is_control) {
        let message = "a name has 1 to 255 bytes, and no control characters";
        return Err(Error::new_spanned(literal, message));
    }
    Ok(name)
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (attributes, visibility) = (&self.attributes, &self.visibility);
        let signature = &self.signature;
        let body = self.body.as_ref().map_or(quote!(;), |body| quote!(#body));
        tokens.extend(quote!(#(#attributes)* #visibility #signature #body));
    }
}

impl Callable {
    /// A closure that decodes an input and calls `function` on it.
    pub fn starter(&self, function: TokenStream) -> TokenStream {
        let span = function.span();
        let (parameter, argument) = match &self.input {
            Some(input) => (quote!(input: #input), quote!(input)),
            None => (quote!(_: ::reprise_sdk::__private::NoInput), quote!()),
        };
        // Boxed, or it would be inlined into the SDK and be missing from backtraces.
        let function = quote! {
            |#parameter| ::reprise_sdk::futures::FutureExt::boxed_local(#function(#argument))
        };
        quote_spanned!(span=> |__json| ::reprise_sdk::__private::start(__json, #function))
    }
}
